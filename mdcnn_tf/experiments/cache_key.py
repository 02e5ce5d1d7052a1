"""Computes a run's cache key from its settings, data, platform and source files."""

import ast
import hashlib
import io
import json
import sys
import tokenize
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mdcnn_tf import user_code
from mdcnn_tf.signals.recording import Recording

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# These modules produce a run's settings or data, which have their own checksums, or only report.
UNHASHED_MODULES = (
    *("architectures", "training.recipes", "datasets", "experiments.data", "experiments.options"),
    *("reporting", "errors", "files", "gpus", "arguments", "experiments.eta", "experiments.script"),
    *("experiments.cache_key", "experiments.traces", "experiments.robustness", "signals.envelope"),
    "progress",
)
# The data and source checksums cover what these fields name.
NAME_FIELDS = (
    "reader_options",
    "model",
    "dataset",
    "source",
    "conditions",
    "task",
    "columns",
    "overridden",
)
DOCSTRING_TOKENS = (tokenize.STRING, tokenize.NEWLINE)


class CacheKey(NamedTuple):
    """What a stored run is valid for. The field names are keys in its record."""

    settings_checksum: str
    data_checksum: str
    platform: str  # such as "tensorflow on CPU"
    source_checksum: str


def compute_checksum(value: Any) -> str:
    """Return the SHA-256 of a value's JSON, without dataclass fields that have their default."""

    def encode_dataclass(instance: Any) -> Any:
        if not is_dataclass(instance):
            return repr(instance)
        defaults = {
            field.name: field.default_factory()
            if callable(field.default_factory)
            else field.default
            for field in fields(instance)
            if field.name not in NAME_FIELDS
        }
        return {
            name: getattr(instance, name)
            for name, default in defaults.items()
            if compute_checksum(getattr(instance, name)) != compute_checksum(default)
        }

    text = json.dumps(value, sort_keys=True, default=encode_dataclass)
    return hashlib.sha256(text.encode()).hexdigest()


def compute_data_checksum(
    recording_sets: Iterable[Sequence[Recording]], exact: bool = False
) -> str:
    """Return a checksum of samples and labels. Unless `exact`, it ignores rounding errors."""
    summarize = (lambda recording: recording.checksum) if exact else summarize_samples
    return compute_checksum(
        [[(summarize(r), r.label, r.group, r.condition) for r in rs] for rs in recording_sets]
    )


@cache  # many runs share a recording
def summarize_samples(recording: Recording) -> list:
    """Return the shape, norm and eight projections, rounded: resampling differs by processor."""
    samples = recording.signal.astype(float).ravel()
    norm = float(np.linalg.norm(samples))
    random_bytes = np.frombuffer(hashlib.shake_128(b"").digest(len(samples)), np.uint8)
    signs = 2.0 * np.unpackbits(random_bytes).reshape(-1, 8) - 1
    # The irregular factor moves round numbers away from the rounding boundaries.
    projections = np.round(1009.13 * (samples @ signs) / (norm or 1)).astype(int)
    return [list(recording.signal.shape), f"{1.00913 * norm:.4g}", projections.tolist()]


def compute_source_checksum(module_names: Iterable[str], arguments: Any = None) -> str:
    """Return a checksum of `arguments`, the modules, and our and the user's modules they import."""
    checksums: dict[str, str] = {}
    pending = set(module_names)
    while pending:
        name = pending.pop()
        checksums[name], imported_names = _hash_module(name)
        pending |= imported_names - checksums.keys()
    return compute_checksum([sorted(filter(None, checksums.values())), arguments])[:12]


def _hash_module(name: str) -> tuple[str, set[str]]:
    if name.startswith("mdcnn_tf."):
        return _hash_package_module(name.removeprefix("mdcnn_tf."))
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    if file.endswith(".py") and user_code.is_user_file(file) and Path(file).is_file():
        return hash_file(Path(file), sys.modules[name].__package__)
    return "", set()


@cache  # a process keeps running the code that it imported, even if the file changes
def _hash_package_module(name: str) -> tuple[str, set[str]]:
    stem = PACKAGE_DIRECTORY.joinpath(*name.split("."))
    paths = [path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]
    is_unhashed = any(f"{name}.".startswith(f"{prefix}.") for prefix in UNHASHED_MODULES)
    return hash_file(paths[0]) if paths and not is_unhashed else ("", set())


def hash_file(path: Path, package: str | None = None) -> tuple[str, set[str]]:
    """Return a checksum of a file without comments and docstrings, and the names it imports."""
    source = path.read_bytes()
    imported_names = set()
    docstring_lines: set[int] = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported_names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imported_names |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            docstring_lines.update(range(node.lineno, (node.end_lineno or 0) + 1))
    # Tokens, because the syntax tree's fields differ between Python versions.
    tokens = [
        token.string.strip("\r\n") or tokenize.tok_name[token.type]
        for token in tokenize.tokenize(io.BytesIO(source).readline)
        if token.type not in (tokenize.COMMENT, tokenize.NL)
        and not (token.start[0] in docstring_lines and token.type in DOCSTRING_TOKENS)
        and (token.string or token.type != tokenize.FSTRING_MIDDLE)
    ]
    return compute_checksum(tokens), imported_names
