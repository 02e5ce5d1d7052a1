"""Loads a user's Python files, and distinguishes their code from that of installed libraries."""

import hashlib
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from mdcnn_tf.errors import OUT_OF_MEMORY, InputError, is_out_of_memory

_user_module_names: set[str] = set()


@dataclass(frozen=True)
class Function:
    """A function in a user's file. The file is read again for each call."""

    path: Path
    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)

    def load(self) -> Callable:
        """Execute the file and return the function, or raise an `InputError`."""
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        try:
            module = _execute_file(self.path.resolve())
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.path}: cannot be imported: {describe_error(error)}") from error
        if not callable(function := getattr(module, self.name, None)):
            raise InputError(f"{self.path}: has no function named {self.name}")
        return function


def _execute_file(path: Path) -> ModuleType:
    """Import a file and the user's files that it imports, ignoring Python's cached copies."""
    while _user_module_names:
        sys.modules.pop(_user_module_names.pop(), None)
    linecache.checkcache()
    # The module needs a unique name: the file may be named keras.py, or like another user's file.
    module = ModuleType(f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    directory = str(path.parent)
    previous_names = set(sys.modules)
    # Cached bytecode misses an edit that keeps a file's size and is made within a second.
    previous_bytecode_flag = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path.insert(0, directory)
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = previous_bytecode_flag
        sys.path.remove(directory)
        _user_module_names.update(set(get_user_modules()) - previous_names)
    if directory not in sys.path:
        sys.path.append(directory)  # for imports inside its functions
    return module


def get_user_modules() -> dict[str, ModuleType]:
    """Return the imported modules that a user wrote, by name."""
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if isinstance(module, ModuleType)
        and vars(module).get("__name__") == name
        and is_user_file(file := vars(module).get("__file__") or os.__file__)
        and Path(file).is_file()
    }


def is_user_file(file: str) -> bool:
    """Return whether a file belongs neither to Python, nor to a library, nor to this package."""
    return not file.startswith(("<frozen", *_list_library_directories()))


@cache
def _list_library_directories() -> list[str]:
    standard_library = [Path(os.__file__).parent, Path(sys.base_prefix, "DLLs")]
    site_directories = [
        path
        for path in filter(None, sys.path)
        if path.endswith(("site-packages", "dist-packages")) or any(Path(path).glob("*.dist-info"))
    ]
    return [
        f"{directory}{os.sep}"
        for directory in (*standard_library, *site_directories, Path(__file__).parent)
    ]


def describe_error(error: BaseException) -> str:
    """Return one line that describes an exception and says where the user's code raised it."""
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    # Keras puts the cause on the line after "Exception encountered when calling ...".
    reason = next((line for line in lines if line and not line.startswith("Exception enc")), "")
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if is_user_file(frame.filename)]
    location = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {reason[:300]}{location}"
