"""Reading a user's file, in any of the formats of docs/file-formats.md, as Recordings.

The reader of each format returns the file's `Column`s. A Column is a named array with its metadata,
as lines of text such as "fs = 12000". The same rules then select the channel (selection.py) and
resolve its sample rate (rates.py) for every format.
"""

from mdcnn_tf.datasets.readers.recordings import (
    as_channels,
    as_recording,
    as_stacked,
    read_channels,
    read_recording,
    read_stacked,
)

__all__ = [
    "as_channels",
    "as_recording",
    "as_stacked",
    "read_channels",
    "read_recording",
    "read_stacked",
]
