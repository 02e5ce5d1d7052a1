"""Time `read_recording` beside each format's own library: python benchmarks/reading.py [SECONDS]...

Both readers end with the signal as float32. Times are the minimum CPU times of several repeats,
without the imports. Tables have a time column, which only `read_recording` checks.
"""

import argparse
import gc
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import nptdms
import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import python_calamine
import pyuff
import soundfile
import xlwt
from scipy.io import loadmat, savemat

from mdcnn_tf.datasets.readers import read_recording

RATE = 12_000
# Padded text is slow to write, and worksheets hold no more rows than this.
MAX_SAMPLE_COUNTS = {"padded.txt": 300 * RATE, "xlsx": 2**20 - 1, "xls": 2**16 - 1}


def make_table(signal: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"time": np.arange(len(signal)) / RATE, "x": signal}).round(6)


def write_csv(path: Path, signal: np.ndarray, separator: str = ",", dates: bool = False) -> None:
    columns = make_table(signal)
    if dates:
        microseconds = (columns["time"] * 1e6).round().to_numpy("int64")
        columns["time"] = np.datetime64("2024-01-31") + microseconds.astype("timedelta64[us]")
    options = pyarrow.csv.WriteOptions(delimiter=separator)
    pyarrow.csv.write_csv(pyarrow.table(columns), path, options)


def write_hdf5(path: Path, signal: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = signal


def write_tdms(path: Path, signal: np.ndarray) -> None:
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", "x", signal)])


def write_uff(path: Path, signal: np.ndarray) -> None:
    record = {"type": 58, "binary": 1, "func_type": 1, "abscissa_spacing": 1, "data": signal}
    record |= {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1}
    record |= {"x": np.arange(len(signal)) / RATE, "orddenom_spec_data_type": 0}
    pyuff.UFF(str(path)).write_sets(record, "add")


def write_xls(path: Path, signal: np.ndarray) -> None:
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row_index, row in enumerate([("time", "x"), *make_table(signal).to_numpy().tolist()]):
        sheet.write(row_index, 0, row[0])
        sheet.write(row_index, 1, row[1])
    book.save(path)


def read_sheet(path: Path) -> list[Any]:
    rows = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    return [row[1] for row in rows.to_python()[1:]]


def write_audio(path: Path, signal: np.ndarray) -> None:
    soundfile.write(path, signal, RATE)


FORMATS: dict[str, tuple[Callable, Callable]] = {  # a writer, and the library's reader
    "csv": (write_csv, lambda path: pd.read_csv(path)["x"]),
    "blanks.txt": (
        partial(write_csv, separator=" "),
        lambda path: pd.read_csv(path, sep=r"\s+")["x"],
    ),
    "padded.txt": (
        lambda path, signal: np.savetxt(path, make_table(signal), "%15.7e"),
        lambda path: pd.read_csv(path, sep=r"\s+", header=None)[1],
    ),
    "dates.csv": (partial(write_csv, dates=True), lambda path: pd.read_csv(path)["x"]),
    "xlsx": (lambda path, signal: make_table(signal).to_excel(path, index=False), read_sheet),
    "xls": (write_xls, read_sheet),
    "parquet": (
        lambda path, signal: make_table(signal).to_parquet(path),
        lambda path: pyarrow.parquet.read_table(path)["x"],
    ),
    "wav": (write_audio, lambda path: soundfile.read(path, dtype="float32")[0]),
    "flac": (write_audio, lambda path: soundfile.read(path, dtype="float32")[0]),
    "npy": (np.save, np.load),
    "npz": (lambda path, signal: np.savez(path, x=signal), lambda path: np.load(path)["x"]),
    "mat": (lambda path, signal: savemat(path, {"x": signal}), lambda path: loadmat(path)["x"][0]),
    "h5": (write_hdf5, lambda path: h5py.File(path)["x"][()]),
    "tdms": (write_tdms, lambda path: nptdms.TdmsFile(path)["rig"]["x"][:]),
    "uff": (write_uff, lambda path: pyuff.UFF(str(path)).read_sets(0)["data"]),
}


def time_readers(path: Path, library_reader: Callable, repeat_count: int) -> np.ndarray:
    """Return the minimum seconds of our reader and the library's. Their results must be equal."""
    readers = [
        lambda: read_recording(path, RATE).signal,
        lambda: np.asarray(library_reader(path), np.float32),
    ]
    seconds = np.empty((repeat_count, 2))
    signals: dict[int, Any] = {}
    for repeat, reader_index in np.ndindex(repeat_count, 2):
        signals[reader_index] = None
        gc.collect()
        start = time.process_time()
        signals[reader_index] = readers[reader_index]()
        seconds[repeat, reader_index] = time.process_time() - start
    if not np.array_equal(signals[0], signals[1]):
        sys.exit(f"{path.name}: the two readers disagree")
    return seconds.min(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="*", default=[10, 3600])
    parser.add_argument("--formats", default=",".join(FORMATS))
    options = parser.parse_args()
    print(
        "| Format | Seconds of signal | Ours (ms) | Library (ms) | Ratio |\n|---|--:|--:|--:|--:|"
    )
    for seconds in options.seconds:
        full_signal = np.random.default_rng(0).normal(0, 0.1, seconds * RATE)
        for name in options.formats.split(","):
            write, library_reader = FORMATS[name]
            signal = full_signal[: MAX_SAMPLE_COUNTS.get(name)]
            with tempfile.TemporaryDirectory() as directory:
                write(path := Path(directory, f"signal.{name}"), signal)
                our_ms, library_ms = 1000 * time_readers(
                    path, library_reader, repeat_count=9 if seconds < 60 else 3
                )
            timings = f"{our_ms:.1f} | {library_ms:.1f} | {our_ms / library_ms:.2f}"
            print(f"| {name} | {len(signal) / RATE:.0f} | {timings} |", flush=True)


if __name__ == "__main__":
    main()
