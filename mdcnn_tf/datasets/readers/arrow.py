"""Reading Parquet files, and converting Arrow arrays to Columns and NumPy arrays."""

from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.datasets.readers.number_format import TIME_OF_DAY, TIMESTAMP
from mdcnn_tf.datasets.readers.reshaping import MAX_SENSORS, encode_label, reshape_columns
from mdcnn_tf.errors import InputError


def read_parquet(stream: BinaryIO) -> list[Column]:
    """Return the Columns of an open Parquet file."""
    from pyarrow import parquet

    file = parquet.ParquetFile(stream)
    header = file.metadata
    limits.check_limit(header.num_rows, limits.MAX_SAMPLES, "samples")
    unpacked_size = 4 * header.num_rows * header.num_columns
    limits.check_limit(unpacked_size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
    lines = [b" = ".join(item).decode(errors="replace") for item in (header.metadata or {}).items()]
    table = file.read()
    return convert_arrays([(field.name, table[n], lines) for n, field in enumerate(table.schema)])


def convert_arrays(arrays: list[tuple[str, Any, list[str]]]) -> list[Column]:
    """Convert the arrays of a table to Columns, skipping empty, binary and nested ones.

    Args:
        arrays: The name, the values (a chunked Arrow array or a list) and the metadata of each.

    Returns:
        The numeric and time Columns, split by sensor if the table is in long format.

    Raises:
        InputError: If there are too many arrays, or each cell of one holds a whole record.
    """
    import pyarrow as pa

    limits.check_limit(len(arrays), limits.MAX_CHANNELS + 1, limits.CHANNELS_HINT)
    columns = []
    for number, (name, values, metadata) in enumerate(arrays, 1):
        values = pa.chunked_array([values]) if isinstance(values, list) else values
        if values.null_count == len(values):
            continue
        if isinstance(values[0], pa.ListScalar) and len(values[0].as_py() or ()) >= 64:
            raise InputError(limits.RECORD_CELL_MESSAGE)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # it cannot be cast to text
            values, time_unit, labels = _cast_array(values)
            chunks = [convert_to_numpy(chunk, labels) for chunk in values.chunks]
            columns.append(
                Column(
                    name=name,
                    length=len(values),
                    read=(np.concatenate(chunks) if chunks[1:] else chunks[0]).__getitem__,
                    metadata=metadata,
                    number=number,
                    aliases=name.split("/")[:-1],
                    may_be_time=number == 1,
                    declared_time_unit=time_unit,
                    labels=list(labels or ()),
                )
            )
    return reshape_columns(columns)


def _cast_array(values: Any) -> tuple[Any, str, dict[str, int] | None]:
    """Return `values` as numbers or strings, their time unit, and a label table if categorical."""
    import pyarrow as pa

    if time_unit := getattr(values.type, "unit", ""):  # times and durations have one
        return values.cast(f"int{values.type.bit_width}"), time_unit, None
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return values, "", None
    strings = values.cast("string")
    # Numbers stored as text are samples, unless they are as few as labels would be.
    if pa.types.is_decimal(values.type) or len(strings[:1000].unique()) > MAX_SENSORS:
        with suppress(pa.ArrowInvalid):
            return strings.cast("f8"), "", None
    return (strings, "s", None) if TIMESTAMP.fullmatch(str(strings[0])) else (strings, "", {})


def convert_to_numpy(values: Any, labels: dict[str, int] | None = None) -> np.ndarray:
    """Convert an Arrow array to a numeric NumPy array.

    Args:
        values: An Arrow array of numbers or strings.
        labels: The label table of a categorical array, which `encode_label` extends. Without it,
            strings are timestamps, and become seconds as in `parse_timestamp`.

    Returns:
        The numbers, with NaN for nulls.
    """
    import pyarrow as pa

    if labels is not None:
        encoded = values.dictionary_encode(null_encoding="encode")
        codes = [encode_label(text or "", labels) for text in encoded.dictionary[:1000].to_pylist()]
        return np.take(codes, convert_to_numpy(encoded.indices), mode="clip")
    if pa.types.is_string(values.type):
        import pyarrow.compute as pc

        with suppress(pa.ArrowInvalid):  # Arrow's ISO 8601 parser is much faster than the regex
            nanoseconds = convert_to_numpy(values.cast("timestamp[ns]").cast("i8"))
            return nanoseconds % (43_200 * 10**9) / 1e9
        fields = pc.extract_regex(values, TIME_OF_DAY).flatten()
        hours, minutes, seconds, fraction = (
            convert_to_numpy(pc.ascii_lpad(field, 1, "0").cast("f8")) for field in fields
        )
        digit_counts = convert_to_numpy(pc.binary_length(fields[3]))
        return hours % 12 * 3600 + minutes * 60 + seconds + fraction / 10.0**digit_counts
    # `to_numpy` would import pandas, which takes longer than reading ten seconds of signal.
    if values.null_count:
        return np.asarray(pa.record_batch([values], ["values"]).to_tensor(null_to_nan=True))[:, 0]
    return np.from_dlpack(values)
