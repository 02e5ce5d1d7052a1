"""WAV, NPY, MAT and TDMS files, the public data sets' layouts, and arrays."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import pyuff
import soundfile
import xlwt
from scipy.io import loadmat, savemat
from scipy.io.matlab import MatlabObject

from mdcnn_tf.datasets import inputs
from mdcnn_tf.datasets.readers import as_recording, limits, read_channels, read_recording
from mdcnn_tf.errors import InputError

RATE = 12_000
SIGNAL, OTHER_SIGNAL = np.float32(
    np.random.default_rng(0).integers(-30_000, 30_000, (2, 1500)) / 2**15
)
TIMES = np.arange(1500) / RATE
DATA_DIRECTORY = Path(os.environ.get("MDCNN_DATA", "absent"))
requires_real_data = pytest.mark.skipif(
    not (DATA_DIRECTORY / "cwru/105.mat").exists(), reason="needs the real recordings"
)


def matches_signal(recording, signal=SIGNAL, rate=RATE):
    return recording.rate == rate and np.array_equal(recording.signal, np.float32(signal).ravel())


def save_mat73(path, variables):
    def write_variable(group, name, value):
        if isinstance(value, dict):
            struct = group.create_group(name)
            for field, item in value.items():
                write_variable(struct, field, item)
        elif np.asarray(value).dtype == object:
            cells = np.atleast_2d(value).T
            refs = [
                write_variable(file.require_group("#refs#"), str(n), x).ref
                for n, x in enumerate(cells.flat)
            ]
            group.create_dataset(name, data=np.reshape(refs, cells.shape), dtype=h5py.ref_dtype)
        elif isinstance(value, str):
            group[name] = np.array([[ord(character)] for character in value], np.uint16)
            group[name].attrs["MATLAB_class"] = np.bytes_("char")
        else:
            group[name] = np.atleast_2d(value).T
        return group[name]

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_variable(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_tdms(path, **channels):
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", n, *c) for n, c in channels.items()])


def save_hdf5(path, **channels):
    with h5py.File(path, "w") as file:
        for name, (values, attributes) in channels.items():
            file.create_dataset(f"run/{name}", data=values).attrs.update(attributes)


def save_xls(path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for row_index, row in enumerate([("t", "x"), *zip(TIMES, SIGNAL.tolist(), strict=True)]):
        sheet.write(row_index, 0, row[0])
        sheet.write(row_index, 1, row[1])
    workbook.save(path)


def save_uff(path, binary=0, **overrides):
    record = {"type": 58, "binary": binary, "func_type": 1, "id1": "housing", "x": TIMES}
    record |= {"rsp_node": 1, "rsp_dir": 3, "ref_node": 1, "ref_dir": 3, "abscissa_spacing": 1}
    record |= {"data": np.float64(SIGNAL), "orddenom_spec_data_type": 0, **overrides}
    pyuff.UFF(str(path)).write_sets(record, "add")


WRITERS = {
    "flac": lambda path: soundfile.write(path, np.int16(SIGNAL * 2**15), RATE),
    "npz": lambda path: np.savez(path, signal=SIGNAL, fs=RATE),
    "h5": lambda path: save_hdf5(path, x=(SIGNAL, {"sample_rate": RATE, "units": "g"})),
    "parquet": lambda path: pd.DataFrame({"time": TIMES, "x": SIGNAL}).to_parquet(path),
    "xls": save_xls,
    "uff": save_uff,
    "binary.uff": lambda path: save_uff(path, binary=1),
    "wav": lambda path: soundfile.write(path, SIGNAL, RATE, "FLOAT"),
    "npy": lambda path: np.save(path, np.column_stack([TIMES, SIGNAL])),
    "mat": lambda path: savemat(path, {"fs": RATE, "x": SIGNAL}, do_compression=True),
    "v73.mat": lambda path: save_mat73(path, {"fs": RATE, "x": SIGNAL}),
    "tdms": lambda path: save_tdms(path, x=(SIGNAL, {"wf_increment": 1 / RATE})),
    "xlsx": lambda path: pd.DataFrame({"t": TIMES, "x": np.float64(SIGNAL)}).to_excel(path),
}


@pytest.fixture(params=WRITERS)
def recording_path(request, tmp_path):
    path = tmp_path / f"pump.{request.param}"
    WRITERS[request.param](path)
    return path


def test_format_is_detected_from_magic_bytes(recording_path):
    assert matches_signal(read_recording(recording_path))
    assert matches_signal(
        read_recording(recording_path.rename(recording_path.with_name("pump")), rate=RATE)
    )


def test_conflicting_rate_option_is_rejected(recording_path):
    with pytest.raises(InputError, match=r"conflict: 12000 Hz from .* 48000 Hz from --rate"):
        read_recording(recording_path, rate=48_000)


def test_corrupt_file_is_rejected(recording_path):
    content = recording_path.read_bytes()
    for corrupt_content in [
        b"",
        content[:10],
        content[:200],
        content[:-100],
        np.random.default_rng(0).bytes(999),
    ]:
        recording_path.write_bytes(corrupt_content)
        with pytest.raises(
            InputError, match=r"pump.*(empty|cut off|no signal|not supported|no rows)"
        ):
            read_recording(recording_path)


@pytest.mark.parametrize("limit", ["MAX_SAMPLES", "MAX_FILE_BYTES"])
def test_file_above_a_limit_is_rejected(recording_path, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(InputError, match="limit of 1,000"):
        read_recording(recording_path)


def test_mat_file_above_the_unpacked_size_limit_is_rejected(tmp_path, monkeypatch):
    savemat(tmp_path / "a.mat", {"s": {"x": np.zeros(10**5)}}, do_compression=True)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**5)
    with pytest.raises(InputError, match="when unpacked"):
        read_recording(tmp_path / "a.mat")


@pytest.mark.parametrize("extension", ["wav", "mat", "tdms"])
def test_truncated_file_is_rejected(tmp_path, extension):
    WRITERS[extension](path := tmp_path / f"a.{extension}")
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(InputError, match=rf"a\.{extension}: cut off: it"):
        read_recording(path)


@pytest.mark.parametrize("data_size", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_streamed_wav_with_placeholder_size_is_read(tmp_path, data_size):
    soundfile.write(path := tmp_path / "a.wav", np.int16(SIGNAL * 2**15), RATE)
    content = bytearray(path.read_bytes())
    content[4:8] = min(data_size + 36, 0xFFFFFFFF).to_bytes(4, "little")
    content[40:44] = data_size.to_bytes(4, "little")
    path.write_bytes(content)
    assert matches_signal(read_recording(path))


def test_flac_of_unknown_length_is_read_unless_truncated(tmp_path):
    samples = np.tile(np.column_stack([OTHER_SIGNAL, SIGNAL]), (50, 1))  # more than one block
    soundfile.write(path := tmp_path / "a.flac", np.int16(samples * 2**15), RATE)
    content = bytearray(path.read_bytes())
    content[22:42] = bytes(20)  # the sample count and the MD5 sum in STREAMINFO
    path.write_bytes(content)
    assert matches_signal(read_recording(path, channel=2), samples[:, 1])
    assert len(read_channels(path, channel="all")) == 2
    path.write_bytes(content[:-999])
    with pytest.raises(InputError, match="cut off"):
        read_recording(path, channel=2)


def test_hdf5_objects_without_samples_are_ignored(tmp_path):
    WRITERS["h5"](path := tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        file["sample_type"] = np.dtype("f4")
        file["empty"] = h5py.Empty("f4")
        file["comment"] = "bench 2"
        file.create_dataset("null_references", (2,), h5py.ref_dtype)
    assert matches_signal(read_recording(path))


@pytest.mark.parametrize(
    "extra_column",
    [
        pa.array([b"\xff\xfe"] * len(SIGNAL)),
        pa.array([b"\xff" * 16] * len(SIGNAL), pa.uuid()),
        pa.array([36_000] * len(SIGNAL), pa.time32("s")),
        pa.array([19_000] * len(SIGNAL), pa.date32()),
        pa.array([[1, 2]] * len(SIGNAL)),
        pa.array([True] * len(SIGNAL)),
        pa.array(["6205"] * len(SIGNAL)),
        pa.nulls(len(SIGNAL)),
    ],
    ids=lambda column: str(column.type),
)
def test_unrelated_parquet_column_is_ignored(tmp_path, extra_column):
    table = pa.table({"time": TIMES, "extra": extra_column, "x": SIGNAL})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert matches_signal(read_recording(path))


def test_parquet_record_in_one_cell_is_rejected(tmp_path):
    table = pa.table({"rms": SIGNAL[:300], "wave": [SIGNAL[:100]] * 300})
    pq.write_table(table, path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match="record in one cell"):
        read_recording(path, RATE)


def test_parquet_velocity_unit_is_not_a_time_unit(tmp_path):
    pq.write_table(pa.table({"time": TIMES, "T1 (m/s)": SIGNAL}), path := tmp_path / "a.parquet")
    assert matches_signal(read_recording(path))


def test_parquet_time32_column_gives_the_rate(tmp_path):
    milliseconds = np.int32((86_399_500 + np.arange(len(SIGNAL))) % 86_400_000)  # passes midnight
    table = pa.table({"at": pa.array(milliseconds, pa.time32("ms")), "x": SIGNAL})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert matches_signal(read_recording(path), rate=1000)


@pytest.mark.parametrize("save", [savemat, save_mat73])
def test_matlab_cells_are_numbered_in_column_major_order(tmp_path, save):
    cells = np.empty((2, 2), object)
    for row, column in np.ndindex(2, 2):
        cells[row, column] = SIGNAL if (row, column) == (1, 0) else OTHER_SIGNAL
    save(path := tmp_path / "a.mat", {"runs": cells, "fs": RATE})
    assert matches_signal(read_recording(path, channel="runs{2}"))


@pytest.mark.parametrize("cell", ["XFD1048576", "XFD1", "AZ900000"])
def test_sparse_worksheet_does_not_exhaust_memory(tmp_path, cell):
    WRITERS["xlsx"](path := tmp_path / "a.xlsx")
    workbook = openpyxl.load_workbook(path)
    workbook.active[cell] = "oops"
    workbook.save(path)
    assert matches_signal(read_recording(path))


def test_workbook_row_is_read_as_a_channel(tmp_path):
    pd.DataFrame([np.float64(SIGNAL)]).to_excel(tmp_path / "a.xlsx")
    assert matches_signal(read_recording(tmp_path / "a.xlsx", RATE))


@pytest.mark.parametrize("as_text", [False, True])
def test_long_format_parquet_is_split_by_sensor(tmp_path, as_text):
    dates = pd.Timestamp("2024-01-31", tz="UTC") + pd.to_timedelta(TIMES, "s")
    dates = dates.astype(str) if as_text else dates
    sensors = {"fan": OTHER_SIGNAL, "drive": SIGNAL}
    tables = [pd.DataFrame({"at": dates, "sensor": n, "g": x}) for n, x in sensors.items()]
    pd.concat(tables, ignore_index=True).to_parquet(tmp_path / "a.parquet", row_group_size=999)
    assert matches_signal(read_recording(tmp_path / "a.parquet", channel="drive"))


def test_hdf5_rate_attribute_applies_only_to_its_channel(tmp_path):
    channels = {
        "x": (SIGNAL, {"dt": 1 / RATE}),
        "y": (OTHER_SIGNAL, {"Fs": [500]}),
        "z": (OTHER_SIGNAL, {}),
    }
    save_hdf5(path := tmp_path / "a.h5", **channels)
    assert [recording.rate for recording in read_channels(path, channel="x,y")] == [RATE, 500]
    with pytest.raises(InputError, match="no sample rate"):
        read_recording(path, channel="z")


@pytest.mark.parametrize(
    "header",
    [
        {"func_type": 2},
        {"func_type": 0, "abscissa_spec_data_type": 18},
        {"func_type": 0, "abscissa_spec_data_type": 20},
        {"func_type": 1, "abscissa_axis_units_lab": "Hz"},
        {"func_type": 0, "abscissa_axis_lab": "Frequency"},
    ],
)
def test_uff_spectrum_is_not_read_as_a_signal(tmp_path, header):
    save_uff(path := tmp_path / "a.uff", id1="spectrum", data=np.float64(OTHER_SIGNAL), **header)
    with pytest.raises(InputError, match=r"no signal.*spectrum"):
        read_recording(path, RATE)
    save_uff(path)
    assert matches_signal(read_recording(path))


def test_tdms_increment_uses_its_declared_unit(tmp_path):
    properties = {"wf_increment": 1000 / RATE, "wf_xunit_string": "ms"}
    save_tdms(tmp_path / "a.tdms", x=(SIGNAL, properties))
    assert matches_signal(read_recording(tmp_path / "a.tdms"))


@pytest.mark.parametrize(
    ("shape", "channel", "message"),
    [
        ((8, 2, 1024), 1, r"three dimensions or more \(8 x 2 x 1024\)"),
        ((560, 256), 1, "may be windows of one channel"),
        ((2, 4096), None, "If they are windows of one channel"),
    ],
)
def test_array_of_windows_is_rejected(tmp_path, shape, channel, message):
    np.save(tmp_path / "a.npy", np.resize(SIGNAL, shape))
    with pytest.raises(InputError, match=message):
        read_recording(tmp_path / "a.npy", RATE, channel)


def test_matrix_channels_are_selected_along_the_shorter_axis():
    matrix = np.stack([TIMES, OTHER_SIGNAL, SIGNAL])
    for array, channel in [(matrix, "all"), (matrix.T, "2,3"), (matrix[1:], [1, 2])]:
        other, signal = inputs.load_channels(array, RATE, channel)
        assert matches_signal(other, OTHER_SIGNAL) and matches_signal(signal)
    assert matches_signal(*inputs.load_channels(SIGNAL, RATE, "all"))


def test_matlab_function_handle_is_ignored(tmp_path):
    handle = MatlabObject(np.array([(1.0,)], [("code", object)]), "inline")
    savemat(path := tmp_path / "a.mat", {"taper": handle, "x": SIGNAL, "fs": RATE})
    assert matches_signal(read_recording(path))


def test_cwru_channel_numbers_match_the_error_message(tmp_path):
    variables = {"X098_DE_time": OTHER_SIGNAL, "X098_FE_time": OTHER_SIGNAL, "X099_DE_time": SIGNAL}
    savemat(path := tmp_path / "two.mat", variables)
    with pytest.raises(InputError, match=r"2 \(X099_DE_time\)"):
        read_recording(path, RATE)
    assert matches_signal(read_recording(path, RATE, 2))
    with pytest.raises(InputError, match="48 kHz as well as at 12 kHz"):
        read_recording(path, channel=2)


def test_cwru_48_khz_fault_file_is_detected_by_record_id(tmp_path):
    savemat(path := tmp_path / "175.mat", {"X217_DE_time": OTHER_SIGNAL, "X175_DE_time": SIGNAL})
    assert matches_signal(read_recording(path), rate=48_000)
    with pytest.raises(InputError, match=r"conflict: 48000 Hz from .*CWRU"):
        read_recording(path, RATE)
    savemat(path, {"X175_DE_time": SIGNAL, "fs": RATE})  # resampled by its user
    assert matches_signal(read_recording(path))


def test_missing_file_is_reported(tmp_path):
    with pytest.raises(InputError, match=r"absent\.wav: no such file"):
        read_recording(tmp_path / "absent.wav")


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32"])
def test_integer_wav_is_scaled(tmp_path, subtype):
    soundfile.write(tmp_path / "a.WAV", np.column_stack([OTHER_SIGNAL, SIGNAL]), RATE, subtype)
    np.testing.assert_allclose(
        read_recording(tmp_path / "a.WAV", channel=2).signal, SIGNAL, atol=0.01
    )
    with pytest.raises(InputError, match="--channel"):
        read_recording(tmp_path / "a.WAV")


def test_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", SIGNAL.astype(object))
    with pytest.raises(InputError, match="not a plain array"):
        read_recording(tmp_path / "a.npy", RATE)


def test_recording_does_not_reference_the_npy_memory_map(tmp_path):
    np.save(tmp_path / "a.npy", SIGNAL)
    recording = read_recording(tmp_path / "a.npy", RATE)
    np.save(tmp_path / "a.npy", OTHER_SIGNAL)
    assert matches_signal(recording)


@pytest.mark.parametrize("save", [savemat, save_mat73])
@pytest.mark.parametrize(
    ("variables", "channel"),
    [
        ({"run": {"meta": {"Fs": RATE, "who": "me"}, "acc": SIGNAL, "gains": [1, 3, 2]}}, None),
        ({"Data": SIGNAL[:, None], "SampleFrequency": RATE, "Datacount": 1500}, None),
        ({"time_signal": SIGNAL, "sample_rate": "12 kHz"}, None),
        ({"t": np.float32(TIMES + 30), "x": SIGNAL}, None),
        ({"x": SIGNAL, "dt": 1 / RATE}, None),
        ({"bearing": {"rate": 25, "load": "50", "gs": SIGNAL, "sr": RATE}, "BPFO": 81}, None),
        ({"x": SIGNAL[None, None], "fs": RATE}, None),
        ({"Channel_1": SIGNAL, "Channel_2": OTHER_SIGNAL, "Fs": RATE}, "channel_1"),
        ({"m": np.stack([TIMES, SIGNAL])}, None),
        ({"a_t": 1, "t": TIMES, "x": np.stack([OTHER_SIGNAL, SIGNAL])}, 2),
        ({"x": np.column_stack([OTHER_SIGNAL, SIGNAL]), "fs": RATE}, "2"),
        ({"c": np.array([OTHER_SIGNAL[:999], SIGNAL], object), "fs": RATE}, "c{2}"),
        ({"a": {"x": OTHER_SIGNAL, "fs": 500}, "b": {"y": SIGNAL, "fs": RATE}}, "Y"),
        ({"X900_FE_time": OTHER_SIGNAL, "X900_DE_time": SIGNAL, "X900RPM": 1797, "fs": RATE}, None),
    ],
)
def test_mat_layouts_give_samples_and_rate(tmp_path, save, variables, channel):
    save(tmp_path / "a.mat", variables)
    assert matches_signal(read_recording(tmp_path / "a.mat", channel=channel))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": SIGNAL, "s": {"b": OTHER_SIGNAL}}, r"--channel from 1 \(a\), 2 \(s/b\)"),
        ({"x": SIGNAL, "t": TIMES, "fs": 8000}, "conflict"),
        ({"x": SIGNAL, "fs": np.nan}, "positive and finite"),
        ({"x": SIGNAL * 1j, "fs": RATE}, "real numbers"),
        ({"X900_DE_time": SIGNAL}, "--rate"),
        ({"X900_DE_time": SIGNAL, "X901_DE_time": OTHER_SIGNAL}, "several channels"),
    ],
)
def test_invalid_mat_file_is_rejected(tmp_path, variables, message):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=message):
        read_recording(tmp_path / "a.mat")


def test_paderborn_struct_defaults_to_the_vibration_channel(tmp_path):
    fields = [("Name", object), ("Data", object)]
    channels = [
        ("force", OTHER_SIGNAL[:300]),
        ("phase_current_1", OTHER_SIGNAL),
        ("vibration_1", SIGNAL),
    ]
    struct = {"X": np.array([("", TIMES)] * 2, fields), "Y": np.array(channels, fields)}
    savemat(tmp_path / "a.mat", {"N15_M07_F10_K001_1": struct})
    assert matches_signal(read_recording(tmp_path / "a.mat"), rate=64_000)
    assert matches_signal(
        read_recording(tmp_path / "a.mat", channel="phase_current_1"), OTHER_SIGNAL, 64_000
    )
    with pytest.raises(InputError, match="--rate"):
        read_recording(tmp_path / "a.mat", channel="force")


def test_tdms_sample_rate_is_resolved_per_channel(tmp_path):
    stamps = np.datetime64("2024-01-31") + (TIMES * 1e6).astype("timedelta64[us]")
    save_tdms(
        tmp_path / "a.tdms",
        when=[stamps],
        x=[SIGNAL],
        y=(OTHER_SIGNAL[:999], {"wf_increment": 2e-5}),
    )
    assert matches_signal(read_recording(tmp_path / "a.tdms", channel="x"))
    assert matches_signal(
        read_recording(tmp_path / "a.tdms", channel="rig/y"), OTHER_SIGNAL[:999], 50_000
    )


@requires_real_data
def test_official_cwru_file_is_detected_by_checksum(tmp_path):
    copy_path = shutil.copy(DATA_DIRECTORY / "cwru/99.mat", tmp_path / "healthy.mat")
    variables = loadmat(copy_path)
    assert matches_signal(read_recording(copy_path), variables["X099_DE_time"], 48_000)
    for channel in ["fe", "X099_FE_time", 2]:
        assert matches_signal(
            read_recording(copy_path, channel=channel), variables["X099_FE_time"], 48_000
        )
    with pytest.raises(InputError, match=r"48000 Hz .* mistaken for 12 kHz"):
        read_recording(copy_path, rate=12_000)
    assert matches_signal(
        read_recording(DATA_DIRECTORY / "cwru/3001.mat"),
        loadmat(DATA_DIRECTORY / "cwru/3001.mat")["X056_DE_time"],
    )


@requires_real_data
@pytest.mark.skipif(
    not (DATA_DIRECTORY / "uestc/B_800").exists(), reason="needs the UESTC recordings"
)
def test_uestc_file_gives_samples_and_rate():
    path = DATA_DIRECTORY / "uestc/B_800/B_800_1.mat"
    assert matches_signal(read_recording(path), loadmat(path)["Data"], 20_000)


def test_array_likes_are_converted_to_recordings():
    for signal in [SIGNAL.tolist(), SIGNAL[:, None], pd.Series(SIGNAL)]:
        assert matches_signal(as_recording(signal, RATE, "pump"))


@pytest.mark.parametrize(
    ("signal", "rate", "message"),
    [
        ([1, np.nan, 2], RATE, "sample 2 is missing"),
        ([1, 2, 1e300], RATE, "sample 3 is infinite or too large"),
        (SIGNAL, "fast", "a number of Hz"),
        ([], RATE, "no samples"),
        ([[1, 2], [3, 4]], RATE, r"shape \(2, 2\)"),
        ([[1, 2], [3]], RATE, "one channel"),
        (["a", "b"], RATE, "real numbers"),
        *[(SIGNAL, rate, "positive and finite") for rate in (0, -1, np.nan, np.inf)],
    ],
)
def test_invalid_array_or_rate_is_rejected(signal, rate, message):
    with pytest.raises(InputError, match=f"^pump: .*{message}"):
        as_recording(signal, rate, "pump")


def test_light_formats_import_no_heavy_library(tmp_path):
    WRITERS["wav"](tmp_path / "a.wav")
    np.save(tmp_path / "a.npy", SIGNAL)
    np.savetxt(tmp_path / "a.csv", SIGNAL)
    script = """import sys
from mdcnn_tf.datasets.readers import read_recording
for path in sys.argv[1:]: read_recording(path, 12000)
print(*{"scipy", "pandas", "h5py", "python_calamine", "nptdms", "keras"} & set(sys.modules))"""
    assert not subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()]).strip()


@pytest.mark.parametrize(("key", "unit"), [("units", "ms"), ("Unit", "milliseconds since start")])
def test_time_vector_uses_its_unit_attribute(tmp_path, key, unit):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["vib"], file["time"] = SIGNAL, 1000 * TIMES
        file["time"].attrs[key] = unit
    assert matches_signal(read_recording(tmp_path / "a.h5"))
