"""What the stages of a build hand each other, as JSON files in the build's folder."""

from dataclasses import dataclass
from typing import Any, Generic, NotRequired, TypedDict, TypeVar

from shardwright.storage.cache.entries import Meta
from shardwright.storage.inputs.input import FileJson, InputJson
from shardwright.storage.result.manifest import Curation, Group, Share
from shardwright.util.files import Stamp

T = TypeVar("T")


@dataclass(frozen=True)
class StageFile(Generic[T]):
    """Names a value of type T, which one stage saves and later ones load."""

    name: str


@dataclass(frozen=True)
class Tasks(Generic[T]):
    """Names a stage that is shared among jobs. T is what each of its tasks is told."""

    stage: str


class MadeFrom(TypedDict):
    """What a result depends on besides its inputs, by names that a message can give."""

    release: str
    settings: dict[str, Any]
    reads: dict[str, str]
    """A digest of each table, file, model and dataset."""


class BuildContext(TypedDict):
    """What the driver found and decided. Jobs decide nothing from the machine that they land on."""

    name: str
    config: dict[str, Any]
    """As the user wrote it."""
    fingerprint: str
    made_from: MadeFrom
    settings: str
    """A digest of the dataset's settings alone."""
    settings_of: dict[str, str]
    """By stage, the digest under which it notes its entries for dry runs."""
    sidecars: dict[str, Stamp]
    """The stamp of each file that shapes the data besides the inputs."""
    upstream: dict[str, str]
    """The version of each dataset that it reads."""
    libraries: dict[str, str]
    """The version of each library in Snakemake's own environment."""
    inputs: int
    lone_splits: list[str]
    """The splits that have one input."""
    input_bytes: int
    table_bytes: int
    cores: int
    cluster: bool
    jobs: int
    device: str | None
    embed_jobs: int | None
    step_gpus: int
    """How many jobs can each hold a GPU for the steps: 0 if none wants one, or there is none."""


class Scan(TypedDict):
    parts: list[str]
    """For each input, the cache entry of its part."""
    embedding: str | None
    """A digest of all that shapes a vector besides its sample."""
    other_entries: list[str]
    """What else the cache is to keep."""
    encoding: str
    """A digest of all that shapes a stored sample besides its input."""
    types: dict[str, str]
    warnings: list[str]


class PlannedShard(TypedDict):
    """A shard: either the cache `entry` that a merge makes, or a link to a part's `chunk`."""

    samples: int
    bytes: int
    recipe: tuple[int, int]
    """Where its recipe starts in the file of recipes, and how many runs it has."""
    entry: NotRequired[str]
    chunk: NotRequired[int]
    group: NotRequired[Group]


class Plan(TypedDict):
    splits: dict[str, list[PlannedShard]]
    read: int
    written: int
    """How many samples of the source were read, and how many the shards hold."""
    warnings: list[str]
    curation: Curation | None
    tokens: dict[str, int]
    """By split, if ids are stored."""
    mix: dict[str, Share]


class PartFacts(TypedDict):
    """An input's entries, with what the cache knows of them."""

    name: str
    split: str
    path: str
    entry: str
    meta: Meta
    vector_entry: str | None
    vector_meta: Meta


LISTING = StageFile[list[list[InputJson]]]("listing")
SCHEMAS = StageFile[list[str]]("schemas")
SCAN = StageFile[Scan]("scan")
PARTS = StageFile[list[PartFacts]]("parts")
PLAN = StageFile[Plan]("plan")

DOWNLOADS = Tasks[FileJson]("fetch")
MODELS = Tasks[tuple[str, str | None, bool, bool]]("fetch_model")
SURVEYS = Tasks[InputJson]("survey")
CONVERSIONS = Tasks[tuple[InputJson, str | None]]("convert")
"""Each is told its input and, if the types are a guess, the entry for that input's true schema."""
EMBEDDINGS = Tasks[str]("embed")
"""Each is told its part's entry."""
MERGES = Tasks[tuple[int, int]]("merge_remainders")
"""Each is told where its recipe is."""
