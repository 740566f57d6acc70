"""Finds and loads the code of a `python` step. Standard library only."""

import ast
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from shardwright.base.errors import BuildError, suggest


def with_local_imports(file: Path) -> list[Path]:
    """The file, and the modules and packages beside it that it imports, directly or not."""
    folder, found = file.resolve().parent, [file]
    for path in found:
        for name in _imported_names(path):
            package = folder / name.partition(".")[0]
            beside = {folder / f"{name.replace('.', '/')}.py"}
            if (package / "__init__.py").is_file():  # a folder of data may be named like a library
                beside.update(package.glob("**/*.py"))
            found += sorted(module for module in beside - set(found) if module.is_file())
    return found


def _imported_names(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):  # loading it will say so
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def load_function(file: Path, name: str) -> Callable[..., Any]:
    """Run the file and its local imports afresh, so that they remember nothing."""
    if not file.is_file():
        raise BuildError(f"there is no file {file}. Relative paths start at {Path.cwd()}.")
    folder = file.resolve().parent
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    _forget(file)
    module = ModuleType(f"shardwright_step_{file.stem}")
    module.__file__ = str(file.resolve())
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(file.read_bytes(), module.__file__, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise BuildError(f"{file} cannot be loaded. {describe_failure(error, file)}") from None
    if not callable(function := getattr(module, name, None)):
        options = (key for key, value in vars(module).items() if callable(value) and key != "Drop")
        raise BuildError(f"{file} has no function '{name}'. {suggest(name, options)}")
    return function


def _forget(file: Path) -> None:
    folder = file.resolve().parent
    for path in with_local_imports(file)[1:]:
        name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
        if getattr(sys.modules.get(name), "__file__", None) == str(path):
            del sys.modules[name]


def describe_failure(error: BaseException, file: Path) -> str:
    """The exception, and then the user's own lines that led to it."""
    own = {str(path.resolve()) for path in with_local_imports(file)}
    lines = [f"{type(error).__name__}: {error}"]
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename in own:
            lines.append(f"  {frame.filename}, line {frame.lineno}, in {frame.name}: {frame.line}")
    return "\n".join(lines)
