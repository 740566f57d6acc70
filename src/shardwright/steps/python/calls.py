"""Calls the user's function, and checks what it returns."""

import inspect
import random
import reprlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shardwright.core.samples.columns import KEY
from shardwright.steps.drop_reasons import NO_SAMPLE, with_safe_kind
from shardwright.steps.python.settings import Python
from shardwright.steps.python.user_code import UserCode
from shardwright.steps.python.values import snapshot
from shardwright.util.drop import Drop
from shardwright.util.errors import BuildError

Sample = dict[str, Any]


class SampleOrigin(NamedTuple):
    input_name: str
    position: int
    key: str

    def __str__(self) -> str:
        return f"input {self.input_name}, position {self.position} (key {self.key})"


class CallResult(NamedTuple):
    """One sample that the function made of a row, or why it made none."""

    row: int
    piece: int | None
    """Its number, if the function returned a list."""
    place: SampleOrigin
    given: Sample
    returned: Sample
    drop: Drop | None = None


Check = Callable[[CallResult], None]


class Caller:
    """Calls one step's function, which has its own random state and its own modules."""

    def __init__(self, settings: Python, seed: str) -> None:
        self.code = UserCode(settings.file)
        self._settings, self._seed = settings, seed
        self._function: Callable[[Any], Any]
        self._constructed = False
        self.loaded_at_start: list[str] = []
        """The files that the code loads before it sees a sample, and so for any input."""
        self._random = random.getstate(), np.random.get_state()

    def start(self, input_name: str) -> None:
        """Prepare for an input: load the function afresh, and seed the random numbers.

        It is chance which inputs share a job, so no state may pass between them. A class is
        constructed only once, since a model takes long to load.
        """
        with self._own_random_numbers():
            self._reseed(input_name)
            if not self._constructed:
                loaded = self.code.load(self._settings.function_name)
                self._function = partial(loaded, **deepcopy(self._settings.arguments))
                if inspect.isclass(loaded):
                    self._construct(self._function)
                    self._reseed(input_name)
                self.loaded_at_start = self.loaded_at_start or list(self.code.files)
            if torch := sys.modules.get("torch"):
                torch.manual_seed(random.Random(f"{self._seed} {input_name}").getrandbits(63))

    def call(
        self, samples: list[Sample], places: list[SampleOrigin], check: Check | None
    ) -> list[CallResult]:
        """Call the function on samples. `check` sees each result at once, to waste no calls."""
        results = []
        with self._own_random_numbers(), self.code.running():
            answers = self._by_batch if self._settings.batch_size else self._one_by_one
            for row, answer in enumerate(answers(samples, places)):
                for result in self._results(row, places[row], samples[row], answer):
                    if check and not result.drop:
                        check(result)
                    results.append(result)
        return results

    def reason(self, drop: Drop) -> str:
        return with_safe_kind(drop.reason, self._settings.function_name, self.code.files)

    def error(self, place: object, problem: str, *details: str) -> BuildError:
        return BuildError(f"For {place}, {self._settings.function} {problem}", *details)

    def _reseed(self, purpose: str) -> None:
        random.seed(f"{self._seed} {purpose}")
        np.random.seed(random.getrandbits(32))

    @contextmanager
    def _own_random_numbers(self) -> Iterator[None]:
        random.setstate(self._random[0])
        np.random.set_state(self._random[1])
        yield
        self._random = random.getstate(), np.random.get_state()

    def _construct(self, make: Callable[..., Any]) -> None:
        self._reseed("")
        if torch := sys.modules.get("torch"):
            torch.manual_seed(random.getrandbits(63))
        name = self._settings.function
        try:
            with self.code.running():
                self._function, self._constructed = make(), True
        except (Exception, SystemExit) as error:
            raise BuildError(*self.code.describe(f"{name} cannot be constructed.", error)) from None
        if not callable(self._function):
            raise BuildError(f"{name} is a class without `__call__`. Add that method.")

    def _one_by_one(self, samples: list[Sample], places: list[SampleOrigin]) -> Iterator[Any]:
        for sample, place in zip(samples, places, strict=True):
            yield self._answer(sample.copy(), place)

    def _by_batch(self, samples: list[Sample], places: list[SampleOrigin]) -> Iterator[Any]:
        size = self._settings.batch_size or 1
        for start in range(0, len(samples), size):
            batch = [sample.copy() for sample in samples[start : start + size]]
            place, count = f"the batch from {places[start]}", len(batch)
            answers = self._answer(batch, place)
            if not isinstance(answers, list) or len(answers) != count:
                is_list = isinstance(answers, list)
                what = f"a list of {len(answers)}" if is_list else reprlib.repr(answers)
                raise self.error(
                    place,
                    f"gave {what}. With `batch_size`, return a list of "
                    f'{count}: for each sample a dict, a list of dicts, or Drop("the reason").',
                )
            yield from answers

    def _answer(self, argument: Any, place: object) -> Any:
        """Call the function, and copy what it gives: it may fill the same memory again."""
        try:
            answer = self._function(argument)
            return [*map(snapshot, answer)] if inspect.isgenerator(answer) else snapshot(answer)
        except Drop as drop:
            return drop
        except (Exception, SystemExit) as error:
            raise self.error(place, *self.code.describe("raised", error)) from None

    def _results(
        self, row: int, place: SampleOrigin, given: Sample, answer: Any
    ) -> Iterator[CallResult]:
        if isinstance(answer, list) and not answer:
            answer = Drop(NO_SAMPLE.format(self._settings.function_name))
        pieces = enumerate(answer) if isinstance(answer, list) else [(None, answer)]
        for piece, each in pieces:
            if isinstance(each, Drop):
                yield CallResult(row, piece, place, given, {}, each)
            else:
                yield CallResult(row, piece, place, given, self._checked(each, place))

    def _checked(self, answer: object, place: SampleOrigin) -> Sample:
        if not isinstance(answer, dict):
            raise self.error(
                place,
                f"returned {reprlib.repr(answer)}. Return the sample, a list of samples, or to "
                'leave it out, shardwright.Drop("the reason").',
            )
        if answer.pop(KEY, place.key) != place.key:
            raise self.error(
                place,
                f"changed `{KEY}`. Leave it alone: `source.key_column` chooses keys, and the "
                "samples of a list are numbered.",
            )
        for name in answer:
            if not isinstance(name, str) or not name or name.startswith("__"):
                raise self.error(
                    place, f"returned a column {name!r}. Names are text, not starting with '__'."
                )
        return answer
