"""Reading JSON and JSON Lines: vectors, matrices and lists of records, at any depth."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.arrays import MIN_SIGNAL_LENGTH, collect_metadata
from mdcnn_tf.datasets.readers.arrow import convert_arrays
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.errors import InputError

DECODER = json.JSONDecoder()
NON_SPACE = re.compile(r"\S")
CHANNEL_NAME_KEYS = ("columns", "sensors", "channels", "axes", "names", "fields", "header")
MIN_RECORDS = 64  # a shorter list describes channels or settings, not samples


def read_json(text: str) -> list[Column]:
    """Convert each long array to a Column. Scalars become metadata.

    Args:
        text: One JSON document, or a sequence of them.

    Returns:
        The Columns, named by their paths.

    Raises:
        NoSignalError: If no numeric array has MIN_RECORDS values.
        InputError: If the rows of a matrix differ in length.
        json.JSONDecodeError: If `text` is not valid JSON.
    """
    documents = []
    end = 0
    while start := NON_SPACE.search(text, end):
        document, end = DECODER.raw_decode(text, start.start())
        documents.append(document)
    leaves = dict(_iterate_leaves("", documents[0] if len(documents) == 1 else documents))
    arrays = {path: leaves.pop(path) for path in list(leaves) if isinstance(leaves[path], list)}
    min_length = min(max([MIN_RECORDS, *map(len, arrays.values())]), MIN_SIGNAL_LENGTH)
    table = [
        (path, values, collect_metadata(path, leaves, arrays))
        for path, values in arrays.items()
        if len(values) >= min_length
    ]
    if columns := convert_arrays(table):
        return columns
    raise limits.NoSignalError(f"holds no signal: no JSON array has {MIN_RECORDS} numbers")


def _iterate_leaves(path: str, node: Any, names: Sequence[Any] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each scalar and vector with its path. `names` may name a matrix's channels."""
    if isinstance(node, dict) and len(node) >= MIN_RECORDS and all(map(str.isdecimal, node)):
        node = [node[key] for key in sorted(node, key=int)]  # pandas: {"0": 0.1, "1": 0.2}
    item_types = set(map(type, node)) if isinstance(node, list) else set()
    if item_types == {dict} and len(node) >= MIN_RECORDS:
        keys = dict.fromkeys(key for record in node for key in record)
        node = {key: [record.get(key) for record in node] for key in keys}
    elif item_types == {list} and len(node) > len(node[0]):  # the longer axis is time
        if len(set(map(len, node))) > 1:
            raise InputError(f"the rows of {path or 'the array'} differ in length")
        node = list(map(list, zip(*node, strict=True)))
    if isinstance(node, dict):
        names = next((v for v in map(node.get, CHANNEL_NAME_KEYS) if isinstance(v, list)), ())
        for key, child in node.items():
            yield from _iterate_leaves(f"{path}/{key}".lstrip("/"), child, names)
    elif item_types and item_types <= {dict, list}:
        for index, child in enumerate(node):
            descriptor = names[index] if len(names) == len(node) else child
            name = descriptor.get("name") if isinstance(descriptor, dict) else descriptor
            suffix = f"/{name.strip()}" if isinstance(name, str) else ""
            yield from _iterate_leaves(f"{path}[{index + 1}]{suffix}", child)
    elif item_types & {int, float} and item_types - {int, float}:  # "n/a" among numbers
        yield path, [value if type(value) in (int, float) else None for value in node]
    else:
        yield path, node
