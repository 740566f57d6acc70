"""Settings of the source `google_tn`."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from shardwright.config.base import Name, mistake
from shardwright.config.source import FileSource
from shardwright.config.text import Encoding

ENGLISH_CLASSES = [
    "ADDRESS", "CARDINAL", "DATE", "DECIMAL", "DIGIT", "ELECTRONIC", "FRACTION", "LETTERS",
    "MEASURE", "MONEY", "ORDINAL", "PLAIN", "PUNCT", "TELEPHONE", "TIME", "VERBATIM",
]  # fmt: skip


class GoogleTn(FileSource):
    """The Google text-normalization corpus, as instances for NeMo's duplex decoder. The columns are
    `input`, `input_center`, `target`, `direction` and `semiotic_class_id`. Each line has a token's
    class, written form and spoken form, with tabs between them, and `<eos>` ends a sentence. Each
    token that is spoken as neither `<self>` nor `sil` makes one instance a direction. The text is
    not cleaned.

    A file with a sentence of over 16 MiB is bad.
    """

    code = "shardwright.formats.google_tn.read:GoogleTnSource"
    reads_by_ranges = True
    version = 2
    libraries = ("sacremoses",)
    seeded = True
    parallel = True
    mb_per_second = 1
    format: Literal["google_tn"]

    encoding: Encoding | None = None
    """Such as `cp1251`. UTF-8, UTF-16 and Windows-1252 are detected."""
    mode: Literal["tn", "itn", "joint"] = "tn"
    """`tn`: written to spoken. `itn`: spoken to written. `joint`: both."""
    lang: Literal["en", "ru", "de", "multilingual"] = "en"
    """The language whose Moses rules split the words."""
    augment: bool = False
    """Follow each instance with one whose span is 1 or 2 tokens wider on each side."""
    shuffle_sentences: bool = True
    """Shuffle each file's sentences, by the dataset's `seed` and the input's name."""
    classes: Annotated[list[Name], Field(min_length=1)] = ENGLISH_CLASSES
    """The semiotic classes, in the order of their ids. A sentence with another is rejected."""

    @model_validator(mode="after")
    def _each_class_once(self) -> "GoogleTn":
        if twice := [name for name in self.classes if self.classes.count(name) > 1]:
            raise mistake("classes", f"lists '{twice[0]}' twice. Remove one.")
        return self
