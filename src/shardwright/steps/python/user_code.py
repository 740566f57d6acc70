"""Loads the file of a `python` step, and records which files and libraries its code uses."""

import ast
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
from shardwright.util.locations import workflow_folder

PACKAGE = "shardwright_step"
"""The step's folder as a package, so that its file may have any name and import relatively."""

_executed: set[str] = set()
"""The files whose code has run. Unlike `sys.modules`, this covers `runpy` and loading by path."""


@functools.cache
def _library_files(search_path: tuple[str, ...]) -> LibraryFiles:
    return LibraryFiles()


@functools.cache
def _watch_execution() -> None:
    def record(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            _executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(record)


class UserCode:
    """One step's modules and `sys.path`, which are in place only while it is `running`."""

    def __init__(self, file: Path) -> None:
        self.files: dict[str, str | None] = {}
        """The checksum of each file of the user's that it loaded. None for one that is absent,
        and would be imported if it appeared."""
        self._file, self._folder = file, file.resolve().parent
        self._library_files = _library_files(tuple(sys.path))
        self._modules: dict[str, ModuleType] = {}
        self._path: list[str] = []
        self._recorded: set[str] = set()
        self._began = time.time()
        _watch_execution()

    def load(self, name: str) -> Callable[..., Any]:
        """Run the file and the user's modules afresh, and return its function or class `name`."""
        if not self._file.is_file():
            raise BuildError(
                f"there is no file {self._file}. Relative paths start at {Path.cwd()}."
            )
        package = importlib.util.module_from_spec(ModuleSpec(PACKAGE, None, is_package=True))
        package.__path__ = [str(self._folder)]
        module = ModuleType(f"{PACKAGE}.{self._file.stem}")
        module.__file__, module.__package__ = str(self._file.resolve()), PACKAGE
        self._modules = {PACKAGE: package, module.__name__: module}
        scripts = (workflow_folder() / "scripts").resolve()  # on a job's path: `embed.py` and so on
        self._path = [entry for entry in sys.path if Path(entry).resolve() != scripts]
        # The folder comes last, or a library could take a file in it for a standard module.
        self._path.append(str(self._folder))
        importlib.invalidate_caches()
        with self.running():
            try:
                exec(compile(self._file.read_bytes(), module.__file__, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                lead = f"{self._file} cannot be loaded."
                raise BuildError(*self.describe(lead, error)) from None
        function = getattr(module, name, None)
        if not callable(function):
            options = (k for k, value in vars(module).items() if callable(value) and k != "Drop")
            raise BuildError(f"{self._file} has no function '{name}'. {suggest(name, options)}")
        return function

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put the step's modules and path in place, and afterwards record what it loaded."""
        outside = sys.path, sys.dont_write_bytecode
        known = sys.modules.keys() - self._modules.keys()
        sys.modules.update(self._modules)
        # Python takes bytecode for fresh if an edit kept the file's size and second.
        sys.path, sys.dont_write_bytecode = self._path, True
        _executed.clear()
        try:
            yield
        finally:
            try:
                self._collect(sys.modules.keys() - known)
            finally:
                self._path = sys.path
                sys.path, sys.dont_write_bytecode = outside

    def libraries(self) -> dict[str, Library]:
        """Return every library that this process has imported: the step may have used any."""
        paths = [_path_of(module) for name, module in list(sys.modules.items()) if "." not in name]
        names = {name for path in paths if path for name in self._library_files.owners(path) or ()}
        return {name: self._library_files.libraries[name] for name in sorted(names)}

    def describe(self, lead: str, error: BaseException) -> list[str]:
        """Return the lines of a message: `lead` and the exception, then the user's own frames."""
        lines = [f"{lead} {type(error).__name__}: {error}"]
        for frame in traceback.extract_tb(error.__traceback__):
            if self._is_own(frame.filename):
                lines.append(
                    f"  {frame.filename}, line {frame.lineno}, in {frame.name}: {frame.line}"
                )
        return lines

    def _collect(self, imported: set[str]) -> None:
        """Take the user's modules back out of `sys.modules`, and record the files that ran."""
        paths = {name: _path_of(sys.modules[name]) for name in imported}
        own = {name: path for name, path in paths.items() if self._is_own(path)}
        # Compiled code cannot be loaded twice, so its package stays, as a library does.
        compiled = {_top(n) for n, path in own.items() if path.endswith(tuple(EXTENSION_SUFFIXES))}
        self._modules = {name: sys.modules.pop(name) for name in own if _top(name) not in compiled}
        for path in sorted({*own.values(), *_executed}):
            if path not in self._recorded and os.path.isfile(path) and self._is_own(path):
                self._recorded.add(path)
                self._record(os.path.abspath(path))

    def _record(self, path: str) -> None:
        """Note a loaded file's checksum, and those of the neighbours that its imports name."""
        self.files.setdefault(path, content_of(path))
        if Path(path).parent != self._folder:
            return
        for name in sorted(_imported_names(path) - {Path(path).stem}):
            for neighbour in (f"{self._folder}/{name}.py", f"{self._folder}/{name}/__init__.py"):
                if self.files.setdefault(neighbour, content_of(neighbour)):
                    _check_not_hidden(name, neighbour, path)

    def _is_own(self, path: str) -> bool:
        """Tell whether a file is the user's. One that a library writes as it runs is not."""
        if not os.path.exists(path):
            return False
        path = os.path.abspath(path)
        if path in self.files:
            return True
        if self._library_files.owners(path) is not None:
            return False
        near = any(Path(path).is_relative_to(folder) for folder in (self._folder, Path.cwd()))
        return near or os.stat(path).st_ctime < self._began


def _check_not_hidden(name: str, file: str, importer: str) -> None:
    """Refuse a module of the user's if `import name` finds another one first."""
    spec = importlib.util.find_spec(name)
    if spec and spec.origin and os.path.realpath(spec.origin) != os.path.realpath(file):
        raise BuildError(
            f"In {importer}, `import {name}` finds another module ({spec.origin}) before {file}. "
            f"Rename yours, or write `from . import {name}`."
        )


def _imported_names(path: str) -> set[str]:
    """Return the top-level names in a file's absolute imports."""
    try:
        nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
    except (SyntaxError, ValueError):  # compiled code
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return set(map(_top, names))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _path_of(module: object) -> str:
    """Return a module's file, or the first folder of a package that has none."""
    names = getattr(module, "__dict__", {})  # a lazy module would act on `getattr`
    try:
        return str(names.get("__file__") or next(iter(names.get("__path__") or ()), ""))
    except (KeyError, TypeError):  # it only poses as a package
        return ""
