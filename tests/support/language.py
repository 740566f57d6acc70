"""A tiny tokenizer, and readers of tokenised batches."""

import json
import pickle

import numpy as np

from support.inputs import write

WORDS = ["[UNK]", "[END]", "[PAD]", "<extra_id_0>", "<extra_id_1>", *map(str, range(100))]
END, PAD = 1, 2


def word_id(word):
    return WORDS.index(str(word))


def write_tokenizer(folder, **special_tokens):
    """It knows the numbers below 100, appends `END`, and pads with `PAD`, which is not 0."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    if not folder.exists():
        tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, "[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.post_processor = processors.TemplateProcessing(
            single="$A [END]", special_tokens=[("[END]", END)]
        )
        tokenizer.enable_truncation(3)  # `AutoTokenizer` ignores this
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
        write(folder / "tokenizer.json", tokenizer.to_str())
        write(folder / "tokenizer_config.json", json.dumps(config | special_tokens))
    return str(folder)


def batches(project, name="data"):
    return [pickle.loads(sample["pkl"]) for sample in project.samples(name)]


def documents(path):
    """Those of a Megatron `.bin`. `tests/trainers/` reads them with Megatron itself."""
    index = path.with_suffix(".idx").read_bytes()
    ids = np.fromfile(path, {8: "<u2", 4: "<i4"}[index[17]])
    lengths = np.frombuffer(index, "<i4", int.from_bytes(index[18:26], "little"), 34)
    return [piece.tolist() for piece in np.split(ids, np.cumsum(lengths)[:-1])]


def sentence(tokens):
    """Corpus lines from `word|CLASS/written/spoken|...`. A bare word is spoken as written."""
    rows = [t.split("/") if "/" in t else ["PLAIN", t, "<self>"] for t in tokens.split("|")]
    return "".join("\t".join(row) + "\n" for row in [*rows, ["<eos>", "<eos>"]])


EXAMPLES = {
    "A": sentence("The|old|ferry|carried|CARDINAL/42/forty two|cars|every|single|day|PUNCT/./sil"),
    "B": sentence(
        "On|DATE/May 3, 1998/may third nineteen ninety eight|PUNCT/,/sil|Ann's|cafe|took|"
        "MONEY/$4.50/four dollars fifty cents|PUNCT/./sil"
    ),
    "C": sentence(
        "MEASURE/12 km/twelve kilometers|PUNCT/(/<self>|MEASURE/7.5 mi/seven point five miles|"
        "PUNCT/)/<self>"
    ),
    "D": sentence(
        "Call|TELEPHONE/555-0142/five five five sil o one four two|Dr.|Lee|at|"
        "TIME/9:30 a.m./nine thirty a m"
    ),
}
