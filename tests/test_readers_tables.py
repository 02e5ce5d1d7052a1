"""Text tables and workbooks, as people and instruments save them."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mdcnn_tf.datasets.readers import limits, read_recording, text
from mdcnn_tf.errors import InputError

RATE = 12_000
SIGNAL, OTHER_SIGNAL = np.random.default_rng(0).normal(size=(2, 1500)).round(5)


def format_lines(template, rate=RATE):
    start = datetime(2024, 1, 31, 23, 59, 59, 950_000)  # so that the timestamps cross midnight
    return [
        template.format(
            i=i, t=i / rate, ms=1e3 * i / rate, us=1e6 * i / rate, epoch=1.7e9 + i / rate,
            stamp=start + timedelta(seconds=i / rate), x=x, y=y,
        )
        for i, (x, y) in enumerate(zip(SIGNAL, OTHER_SIGNAL, strict=True))
    ]  # fmt: skip


def use_decimal_commas(rows):
    return [row.replace(".", ",") for row in rows]


@pytest.fixture
def write_file(tmp_path):
    def write_file(rows, name="pump.csv", **options):
        (tmp_path / name).write_text("\n".join(rows) + "\n", **{"encoding": "utf-8", **options})
        return tmp_path / name

    return write_file


def assert_reads(path, expected=SIGNAL, **options):
    recording = read_recording(path, **options)
    assert (recording.rate, recording.name, recording.signal.dtype) == (RATE, str(path), "float32")
    np.testing.assert_array_equal(recording.signal, np.float32(expected))


def assert_rejected(path, message, **options):
    with pytest.raises(InputError, match=message) as error:
        read_recording(path, **options)
    assert str(error.value).startswith(f"{path}: ")


WITH_RATE = {
    "plain": ["time,accel", *format_lines("{t},{x}")],
    "no header": format_lines("{t},{x}"),
    "time last": format_lines("{x}\t{t}"),
    "pipes": ["t | x", *format_lines("{t} | {x}")],
    "spaces": ["Time (ms)   Accel (g)", *format_lines("  {ms:.4f}   {x}")],
    "savetxt": ["# time_ms accel", *format_lines("{ms:e} {x:e}")],
    "semicolons": ["Zeit [s];a;", *use_decimal_commas(format_lines("{t:.7f};{x};")), ";;", ";;"],
    "spaces and decimal commas": use_decimal_commas(format_lines("{t:.7f} {x}")),
    "quoted decimal commas": ['"t","x"', *use_decimal_commas(format_lines('"{t:.7f}","{x}"'))],
    "title and units": [
        "Pump 3, run 2",
        "",
        "Time,Accel",
        "ms,m/s²",
        "",
        *format_lines("{ms},{x}"),
    ],
    "microseconds": ["timeUs,x", *format_lines("{us:.0f},{x}")],
    "four decimals": ["time,x", *format_lines("{t:.4f},{x}")],
    "three decimals": ["time,x", *format_lines("{t:.3f},{x}")],
    "significant digits": ["time,x", *format_lines("{t:.3g},{x}")],
    "epoch": ["timestamp,x", *format_lines("{epoch:.6f},{x}")],
    "ISO timestamps": ["when,x", *format_lines("{stamp:%Y-%m-%dT%H:%M:%S.%f}+01:00,{x}")],
    "local timestamps": format_lines("{stamp:%m/%d/%Y %I:%M:%S.%f %p};{x}"),
    "date and time": ["date,time,x", *format_lines("{stamp:%d.%m.%Y},{stamp:%H:%M:%S.%f},{x}")],
    "index and time": [",time,x,remark", *format_lines("{i},{t},{x},fine")],
    "rate per column": ["Sample rate,12000,12000", "n,x", *format_lines("{i},{x}")],
    "typographic minus": [
        "t,x",
        *(row.replace(",-", ",\u2212") for row in format_lines("{t},{x}")),
    ],
    "commas padded with tabs": format_lines("{t},\t{x}"),
    "step in a title": [
        "Delta_X\t8.333333E-5",
        "X_Value\tx\tComment",
        *format_lines("{t:.6f}\t{x}"),
    ],
    "rate column": ["x,fs", *format_lines("{x},12000")],
    "rate and index": ["Sample rate,12000", "sample,x", *format_lines("{i},{x}")],
    "rate and unitless ms": ["fs=12000", "time,x", *format_lines("{ms},{x}")],
}


@pytest.mark.parametrize("layout", WITH_RATE)
def test_sample_rate_is_read_from_the_table(write_file, layout, monkeypatch):
    assert_reads(write_file(WITH_RATE[layout]))
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 5000)
    assert_reads(write_file(WITH_RATE[layout]))
    assert_rejected(write_file(WITH_RATE[layout]), "conflict.*12000 Hz.*10000 Hz", rate=10_000)


WITHOUT_RATE = {
    "one column": format_lines("{x}"),
    "decimal commas": use_decimal_commas(format_lines("{x}")),
    "index": ["n,x", *format_lines("{i},{x}")],
    "index called time": ["time,x", *format_lines("{i},{x}")],
    "pandas series": [",0", *format_lines("{i},{x}")],
    "no unit": ["time,x", *format_lines("{ms},{x}")],
    "whole seconds": ["time,x", *format_lines("{stamp:%H:%M:%S},{x}")],
    "other settings": [
        "Feed rate: 5",
        "FS: 10 V",
        "2024-01-31 10:00:00",
        "x",
        *format_lines("{x}"),
    ],
}


@pytest.mark.parametrize("layout", WITHOUT_RATE)
def test_table_without_a_rate_requires_the_option(write_file, layout):
    assert_rejected(write_file(WITHOUT_RATE[layout]), "--rate")
    assert_reads(write_file(WITHOUT_RATE[layout]), rate=RATE)


@pytest.mark.parametrize(
    "title",
    [
        "Sample rate: 12 kHz",
        "# fs=12000, gain=2",
        "Sampling Frequency (Hz),12000",
        "SampleRate [kHz]: 12,0",
        "Sample rate: 12,000 Hz",
        "sample_rate_hz 1.2e4",
        "Rate: 12 kS/s",
    ],
)
@pytest.mark.parametrize("row", ["{x}", "{i},{x}", "{i};{x}"])
def test_sample_rate_is_parsed_from_metadata(write_file, title, row):
    assert_reads(write_file([title, *format_lines(row)]))


@pytest.mark.parametrize("rate", [1000, 8000, 10_240, 25_600, 44_100, 97_656])
def test_rounded_times_give_the_exact_rate(write_file, rate):
    assert read_recording(write_file(format_lines("{t:.6f},{x}", rate))).rate == rate


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings_and_line_endings_are_read(write_file, encoding):
    rows = ["Time (µs)\tAccel (m/s²)", *format_lines("{us:.0f}\t{x}")]
    assert_reads(write_file(rows, "PUMP.TXT", encoding=encoding, newline="\r\n"), channel="accel")
    assert_reads(write_file(format_lines("{t},{x}"), "pump", encoding=encoding))


def test_channel_is_selected_by_name_or_number(write_file):
    path = write_file(["time,DE (g),FE (g)", *format_lines("{t},{x},{y}")])
    assert_rejected(path, r"--channel from 2 \(DE \(g\)\), 3 \(FE \(g\)\)")
    for channel in ["fe", "FE (g)", "3", 3]:
        assert_reads(path, OTHER_SIGNAL, channel=channel)
    for channel in ["BA", 0, 4]:
        assert_rejected(path, "has no channel", channel=channel)
    assert_rejected(path, "is a time", channel=1)


def test_constant_column_still_counts_as_a_channel(write_file):
    path = write_file(["time,a,b", *format_lines("{t},0.0,{x}")])
    assert_rejected(path, "several channels")
    assert_reads(path, np.zeros(len(SIGNAL)), channel="a")


@pytest.mark.parametrize("row_index", [0, 1400, 1499])
@pytest.mark.parametrize("cell", ["", "nan", "inf", "#DIV/0!", "oops", "0,5"])
def test_invalid_cell_is_reported_with_its_line(write_file, cell, row_index, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 5000)
    rows = format_lines("{t},{x}")
    rows[row_index] = f"{row_index / RATE},{cell}"
    assert_rejected(write_file(["time,x", *rows]), f"line {row_index + 2}\\b")


@pytest.mark.parametrize(
    ("template", "values", "truncated"),
    [
        ("{:.5e}", SIGNAL / 100, "7.42620e-0"),
        ("{:.5e}", SIGNAL, "1.426"),
        ("{:.5f}", SIGNAL, "0.12"),
        ("{}", SIGNAL / 10**5, "7.4262"),
        ("{:.0f}", 2048 + 50 * SIGNAL, "20"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("separator", ["\n", ","])
def test_truncated_last_value_is_rejected(tmp_path, template, values, truncated, separator):
    cells = list(map(template.format, values))
    (path := tmp_path / "a.csv").write_text(separator.join(cells))  # no final line break
    assert_reads(path, list(map(float, cells)), rate=RATE)
    path.write_text(separator.join([*cells, truncated]))
    assert_rejected(path, f"cut off.*{truncated}", rate=RATE)


@pytest.mark.parametrize("footer", ["", "\nMean,0.1", "\nEnd 3"])
def test_short_last_value_without_line_break_is_read(tmp_path, footer):
    (path := tmp_path / "a.csv").write_text(
        "\n".join([*format_lines("{t},{x}"), "0.125,1"]) + footer
    )
    assert_reads(path, [*SIGNAL, 1])


def test_missing_value_in_a_single_column_is_reported(tmp_path):
    pd.DataFrame({"x": [*SIGNAL, np.nan, *OTHER_SIGNAL]}).to_csv(tmp_path / "a.csv", index=False)
    assert_rejected(tmp_path / "a.csv", "line 1502", rate=RATE)


@pytest.mark.parametrize(("row", "rate"), [("{t},{x}", RATE), ("{t:.4f},{x}", 10_000)])
def test_gap_or_jump_in_the_times_is_rejected(write_file, row, rate):
    rows = format_lines(row, rate)
    for invalid_rows in [rows[:700] + rows[701:], rows[:700] + rows[1400:], rows[:700] + rows]:
        assert_rejected(write_file(invalid_rows), "gap or jump after sample 700:")


def test_changing_sample_rate_is_rejected(write_file):
    times = np.cumsum(np.repeat([1 / 12_000, 1 / 10_000], 750))
    assert_rejected(write_file([f"{t},{x}" for t, x in zip(times, SIGNAL, strict=True)]), "uneven")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["time,x"], "no rows of numbers"),
        (["time", *format_lines("{t}")], "no signal"),
        (["3,123", "1,456", "2,789", "1,500"], "ambiguous"),
        (["x", "512", "1,024", "-300", "-2,048", "77"], "thousands"),
        (
            ["time,x", *use_decimal_commas(format_lines("{t:.6f},{x}"))],
            "more cells than the header",
        ),
        (["fs: 48 kHz", *format_lines("{t},{x}")], "conflict"),
        (["fs: 0", *format_lines("{x}")], "positive"),
        (["fs: 12.000 Hz", *format_lines("{x}")], "thousands"),
    ],
)
def test_invalid_or_ambiguous_table_is_rejected(write_file, rows, message):
    assert_rejected(write_file(rows), message)


def test_header_disambiguates_two_integer_columns(write_file):
    assert_reads(
        write_file(["a,b", "3,12", "1,45", "2,7", "1,50"]), [12, 45, 7, 50], rate=RATE, channel=2
    )


def test_table_above_the_sample_limit_is_rejected(write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 1000)
    assert_rejected(write_file(format_lines("{t},{x}")), "limit of 1,000 samples")


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_workbook_title_offset_and_notes_are_skipped(tmp_path, monkeypatch):
    rows = [[None, i / 12, x] for i, x in enumerate(SIGNAL)]
    data = [["Pump 3"], [], [None, "Time", "Accel"], [None, "ms", "g"], *rows]
    path = save_workbook(tmp_path / "pump", notes=[["Load", 2]], data=data)
    assert_reads(path)
    assert_reads(path, channel=3)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2 * path.stat().st_size)
    assert_rejected(path, "when unpacked")


def test_workbook_sheet_is_selected_by_channel(tmp_path):
    first_rows, second_rows = ([["x"], *([x] for x in values)] for values in (SIGNAL, OTHER_SIGNAL))
    path = save_workbook(
        tmp_path / "a.xlsx", info=[["Sample rate", RATE]], one=first_rows, two=second_rows
    )
    assert_rejected(path, "--channel from one/x, two/x")
    assert_reads(path, OTHER_SIGNAL, channel="Two")
    assert_reads(path, channel="one/x")


@pytest.mark.parametrize("error_cell", ["#N/A", "#DIV/0!"])
@pytest.mark.parametrize("index", [700, 1500])
def test_workbook_error_cell_is_reported_with_its_line(tmp_path, error_cell, index):
    rows = [[x] for x in SIGNAL]
    rows.insert(index, [error_cell])
    path = save_workbook(tmp_path / "a.xlsx", data=rows)
    assert_rejected(path, f"line {index + 1}, column 1 is '{error_cell}'", rate=RATE)


def test_workbook_record_in_one_cell_is_rejected(tmp_path):
    rows = [[index % 3, ";".join(map(str, SIGNAL[:100]))] for index in range(70)]
    assert_rejected(save_workbook(tmp_path / "a.xlsx", data=rows), "record in one cell", rate=RATE)


@pytest.mark.parametrize("offset_ms", [0, 700])
def test_workbook_timestamps_may_cross_midnight(tmp_path, offset_ms):
    times = (
        datetime(2024, 2, 1) + timedelta(milliseconds=n - offset_ms) for n in range(len(SIGNAL))
    )
    path = save_workbook(
        tmp_path / "a.xlsx", data=[["time", "x"], *zip(times, SIGNAL, strict=True)]
    )
    recording = read_recording(path)
    assert (recording.rate, len(recording.signal)) == (1000, len(SIGNAL))


@pytest.mark.parametrize(
    ("axis", "step", "message"),
    [("Frequency (Hz)", 0.5, "a spectrum"), ("time", -1e-3, "backwards")],
)
def test_spectrum_or_reversed_times_are_rejected(axis, step, message, tmp_path):
    rows = [f"{1 + n * step:.3f},{np.sin(n):.4f}" for n in range(200)]
    (path := tmp_path / "a.csv").write_text("\n".join([f"{axis},value", *rows]))
    with pytest.raises(InputError, match=message):
        read_recording(path, 1000, "value")
