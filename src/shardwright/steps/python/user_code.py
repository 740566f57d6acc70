"""Runs the code of a `python` step apart from all other code, and sees what it loads."""

import builtins
import functools
import importlib.util
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from shardwright.util.errors import BuildError, suggest
from shardwright.util.files import content_of
from shardwright.util.libraries import Library, LibraryFiles

PACKAGE = "shardwright_step"
"""The step's folder as a package, in which a file may have any name."""

_import = builtins.__import__
_executed: list[set[str]] = []


@functools.cache
def _library_files(search_path: tuple[str, ...]) -> LibraryFiles:
    return LibraryFiles()


@functools.cache
def _watch_execution() -> None:
    """Note each file that runs. Unlike `sys.modules`, this sees `runpy` and loading by path."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and _executed:
            _executed[-1].add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(hook)


class UserCode:
    """Its modules and its `sys.path` are its own, and are in place only while it is `running`."""

    def __init__(self, file: Path) -> None:
        self.files: dict[str, str | None] = {}
        """The checksum of each file of the user's that it loaded, or None if it looked in vain."""
        self._file, self._folder = file, file.resolve().parent
        self._library_files = _library_files(tuple(sys.path))
        self._modules: dict[str, ModuleType] = {}
        self._path: list[str] = []
        self._shadowed: dict[str, bool] = {}
        self._began = time.time()
        _watch_execution()

    def load(self, name: str) -> Callable[..., Any]:
        """Run the file and the user's modules afresh, so that they remember nothing."""
        if not self._file.is_file():
            raise BuildError(
                f"there is no file {self._file}. Relative paths start at {Path.cwd()}."
            )
        package = importlib.util.module_from_spec(ModuleSpec(PACKAGE, None, is_package=True))
        package.__path__ = [str(self._folder)]
        module = ModuleType(f"{PACKAGE}.{self._file.stem}")
        module.__file__, module.__package__ = str(self._file.resolve()), PACKAGE
        self._modules = {PACKAGE: package, module.__name__: module}
        self._path = [*sys.path, str(self._folder)]
        importlib.invalidate_caches()
        try:
            with self.running():
                exec(compile(self._file.read_bytes(), module.__file__, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise BuildError(*self.describe(f"{self._file} cannot be loaded.", error)) from None
        if not callable(function := getattr(module, name, None)):
            options = (k for k, value in vars(module).items() if callable(value) and k != "Drop")
            raise BuildError(f"{self._file} has no function '{name}'. {suggest(name, options)}")
        return function

    @contextmanager
    def running(self) -> Iterator[None]:
        outside = sys.path, sys.dont_write_bytecode, builtins.__import__
        hidden = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        known = set(sys.modules) - set(hidden)
        sys.modules.update(self._modules)
        # Python takes bytecode for fresh if an edit kept the file's size and second.
        sys.path, sys.dont_write_bytecode, builtins.__import__ = self._path, True, self._import
        _executed.append(set())
        try:
            yield
        finally:
            self._path = sys.path
            new = {name: _location(sys.modules[name]) for name in sys.modules.keys() - known}
            sys.path, sys.dont_write_bytecode, builtins.__import__ = outside
            own = {name: place for name, place in new.items() if self._is_own(place)}
            for path in filter(os.path.isfile, {*own.values(), *_executed.pop()}):
                if self._is_own(path):
                    self._note(path)
            # Compiled code cannot be loaded twice, so its package stays, as a library does.
            compiled = {_top(n) for n, p in own.items() if p.endswith(tuple(EXTENSION_SUFFIXES))}
            self._modules = {n: sys.modules.pop(n) for n in own if _top(n) not in compiled}
            sys.modules.update(hidden)

    def libraries(self) -> dict[str, Library]:
        """The libraries that this process has imported: the step may have used any of them."""
        places = (
            _location(module) for name, module in list(sys.modules.items()) if "." not in name
        )
        names = {
            name for place in places if place for name in self._library_files.owners(place) or ()
        }
        return {name: self._library_files.libraries[name] for name in sorted(names)}

    def describe(self, lead: str, error: BaseException) -> list[str]:
        """The lines of a message: `lead` and the exception, then the user's own frames."""
        lines = [f"{lead} {type(error).__name__}: {error}"]
        for frame in traceback.extract_tb(error.__traceback__):
            if self._is_own(frame.filename):
                lines.append(
                    f"  {frame.filename}, line {frame.lineno}, in {frame.name}: {frame.line}"
                )
        return lines

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """Import, with the step's folder first for the files in it.

        To those, `import tokenize` means a tokenize.py among them, as it does to a script. To
        libraries, and to that file itself, it never does. `sys.path` cannot tell them apart.
        """
        importer = globals.get("__file__") if isinstance(globals, dict) else None
        folder, _, file = str(importer).rpartition("/")
        top = _top(name)
        if level or folder != str(self._folder) or file == f"{top}.py" or not self._shadows(top):
            return _import(name, globals, locals, fromlist, level)
        module = _import(f"{PACKAGE}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{PACKAGE}.{top}"]

    def _shadows(self, name: str) -> bool:
        """Whether the name is both that of a module in the step's folder and of another."""
        if name not in self._shadowed:
            places = [f"{self._folder}/{name}.py", f"{self._folder}/{name}/__init__.py"]
            for place in places:  # if one appears later, the import means something else
                self._note(place)
            spec = importlib.util.find_spec(name) if any(map(os.path.isfile, places)) else None
            self._shadowed[name] = spec is not None and spec.origin not in places
        return self._shadowed[name]

    def _note(self, path: str) -> None:
        if (path := os.path.abspath(path)) not in self.files:
            self.files[path] = content_of(path)

    def _is_own(self, path: str) -> bool:
        """Whether a file is the user's. One that a library writes as it runs is not."""
        path = path and os.path.abspath(path)
        if path in self.files:
            return True
        if not os.path.exists(path) or self._library_files.owners(path) is not None:
            return False
        near = any(Path(path).is_relative_to(home) for home in (self._folder, Path.cwd()))
        return near or os.stat(path).st_ctime < self._began


def _top(name: str) -> str:
    return name.partition(".")[0]


def _location(module: object) -> str:
    """A module's file, or the first folder of a package that has none."""
    names = getattr(module, "__dict__", {})  # a lazy module would act on `getattr`
    try:
        return str(names.get("__file__") or next(iter(names.get("__path__") or ()), ""))
    except (KeyError, TypeError):  # it only poses as a package
        return ""
