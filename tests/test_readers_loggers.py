"""Files in the layouts of loggers, instruments and analysis tools, with synthetic samples."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from mdcnn_tf.datasets.readers import read_channels, read_recording
from mdcnn_tf.errors import InputError

RATE, SAMPLE_COUNT = 8000, 3000
X, Y, Z = np.random.default_rng(1).normal(size=(3, SAMPLE_COUNT)).round(4)
ADC_COUNTS = np.int64(2048 + 200 * X)
START = datetime(2024, 1, 31, 23, 59, 59, 900_000)


def format_rows(template, start=0, stop=SAMPLE_COUNT):
    """Format `template` for each sample. The times cross a whole second, and midnight."""
    return "\n".join(
        template.format(
            i=i, n=i + 1, t=i / RATE, ms=i / 8, us=125 * i, x=X[i], y=Y[i], z=Z[i],
            c=ADC_COUNTS[i],
            stamp=START + timedelta(seconds=i / RATE), ns=1_709_633_730 * 10**9 + 125_000 * i,
            fraction=(900_000 + 125 * i) % 10**6, short=(60_000 + 125 * i) % 2**16, byte=i % 256,
            burst=START + timedelta(seconds=i // 16 * 16 / RATE), day=45_322.5 + i / RATE / 86_400,
        )
        for i in range(start, stop)
    )  # fmt: skip


def format_corrupt_rows(template, line_100):
    return "\n".join([format_rows(template, 0, 99), line_100, format_rows(template, 100)])


def swap_marks(text):
    return text.translate(str.maketrans(".,", ",."))


def join_side_by_side(left, right):
    settings = left + [",,"] * SAMPLE_COUNT
    return "\n".join(
        f"{setting},{row}" for setting, row in zip(settings, right.split("\n"), strict=False)
    )


LVM = "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\n***End_of_Header***\t\n\t\n"
SEGMENT = (
    "Channels\t2\t\t\nSamples\t1500\t1500\t\nDate\t2024/03/05\t2024/03/05\t\n"
    "Time\t10:15:30.25\t10:15:30.25\t\nY_Unit_Label\tg\tg\t\nX_Dimension\tTime\tTime\t\n"
    "X0\t0.0000E+0\t0.0000E+0\t\nDelta_X\t0.000125\t0.000125\t\n***End_of_Header***\t\t\t\n"
    "X_Value\tFan\tDrive\tComment\n"
)
TEKTRONIX = ['"Record Length",3000,"Points"', '"Sample Interval",1.25e-4,s', ",,", "Source,CH1,"]

# Each holds X at 8 kHz: the text, and the options that it needs.
LAYOUTS = {
    "LabVIEW without times": (LVM + SEGMENT + format_rows("\t{y}\t{x}"), {"channel": "Drive"}),
    "LabVIEW in two segments": (
        LVM
        + SEGMENT
        + format_rows("\t{y}\t{x}", 0, 1500)
        + "\n\t\n"
        + SEGMENT
        + format_rows("\t{y}\t{x}", 1500),
        {"channel": "Drive"},
    ),
    "LabVIEW with times, in two segments": (
        "\n\n".join(SEGMENT + format_rows("{t}\t{y}\t{x}", n, n + 1500) for n in (0, 1500)),
        {"channel": "Drive"},
    ),
    "LabVIEW with decimal commas and a comment": (
        swap_marks(LVM + SEGMENT + format_rows("{t:.6f}\t{y}\t{x}\tstart", 0, 1) + "\n")
        + swap_marks(format_rows("{t:.6f}\t{y}\t{x}", 1)),
        {"channel": 3},
    ),
    "Dewesoft": (
        "Data info\nFile name: C:\\run 2.dxd\nStart time: 31.01.2024 10:00:00.000\n"
        "Number of channels: 2\nSample rate: 8000\nStore type: always fast\n\nEvents\n"
        "Event Type\tEvent\tTime\tComment\n1\tstoring started\t0.00000\n2\tstoring stopped\t0.375\n"
        "\nData1\nTime (s)\tAI 1 (g)\tAI 2 (g)\n" + format_rows("{t}\t{x}\t{y}"),
        {"channel": "AI 1"},
    ),
    "catman": (
        "HBM_CATMAN_DATAFILE_40\n\n2\n\nTime  1 - default sample rate\tMX840_CH 1\ns\tg\n"
        "31.01.24\t31.01.24\n3000\t3000\nT0 =10:00:00\tT0 =10:00:00\ndt =0.125 ms\tdt =0.125 ms\n"
        "Gain 1\tGain 2\n\n" + format_rows("{t}\t{x}"),
        {"channel": "MX840_CH 1"},
    ),
    "Campbell TOA5": (
        '"TOA5","rig","CR6","1234","CR6.Std.12","CPU:a.CR6","4321","Fast"\n'
        '"TIMESTAMP","RECORD","Accel"\n"TS","RN","g"\n"","","Smp"\n'
        + format_rows('"{stamp}",{i},{x}'),
        {},
    ),
    "Tektronix, settings beside the data": (
        join_side_by_side(TEKTRONIX, format_rows("{t},{x},")),
        {},
    ),
    "Tektronix, settings above the data": (
        "Model,MSO54\nHorizontal Units,s\nHorizontal Scale,0.04\nSample Interval,1.25e-04\n"
        "Record Length,3000\nVertical Offset,0.1\n,\nTIME,CH1\n" + format_rows("{t:e},{x}"),
        {},
    ),
    "Rigol": (
        "X,CH1,Start,Increment,\nSequence,Volt,-0.35,1.25e-04,\n" + format_rows("{i},{x},"),
        {},
    ),
    "Keysight": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + format_rows("{t:+E},{y},{x}"),
        {"channel": "col3"},
    ),
    "Keysight by name": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + format_rows("{t},{x},{y}"),
        {"channel": 1},
    ),
    "PicoScope": ("Time,Channel A\n(ms),(V)\n\n" + format_rows("{ms:.8f},{x}"), {}),
    "LeCroy": (
        "LECROYWR,1234,Waveform\nSegments,1,SegmentSize,3000\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,31-Jan-2024 10:00:00,0\nTime,Ampl\n" + format_rows("{t},{x}"),
        {},
    ),
    "WaveForms": (
        "#Digilent WaveForms\n#Sample rate: 8000Hz\n#Samples: 3000\n\nTime (s),Channel 1 (V)\n"
        + format_rows("{t},{x}"),
        {},
    ),
    "phyphox": (
        '"Time (s)";"Acceleration x (m/s^2)";"Acceleration y (m/s^2)"\n'
        + swap_marks(format_rows("{t:.9E};{x:.9E};{y:.9E}")),
        {"channel": "Acceleration x"},
    ),
    "Sensor Logger": (
        "time,seconds_elapsed,z,x\n" + format_rows("{ns},{t},{z},{x}"),
        {"channel": "x"},
    ),
    "nanoseconds since 1970": ("timestamp,x\n" + format_rows("{ns},{x}"), {}),
    "enDAQ": (
        '"Time","X (100g)","Y (100g)"\n' + format_rows("{t:.6f}, {x}, {y}"),
        {"channel": "x"},
    ),
    "Gulf Coast": (
        ";Title, logger\n;Start_time, 2024-01-31, 10:00:00.000\n;SampleRate, 8000,Hz\n"
        ";Deadband, 0, counts\n;Time, Ax, Ay\n"
        + format_rows("{t},{x},{y}")
        + "\n;shutdown: switched off",
        {"channel": "Ax"},
    ),
    "Arduino monitor": (
        "10:00:00.001 -> MPU6050 found\n" + format_rows("{burst:%H:%M:%S.%f} -> {y},{x}"),
        {"channel": 3, "rate": RATE},
    ),
    "Arduino plotter": (format_rows("ay:{y},ax:{x}"), {"channel": "ax", "rate": RATE}),
    "Arduino labels": (format_rows("X: {x}  Y: {y}  Z: {z} m/s^2"), {"channel": "x", "rate": RATE}),
    "a 16-bit timer": ("micros,x\n" + format_rows("{short},{x}"), {}),
    "a packet counter": ("packet,x\n" + format_rows("{byte},{x}"), {"rate": RATE}),
    "FEMTO": (
        format_rows("{stamp.hour},{stamp.minute},{stamp.second},{fraction:.5g},{x},{y}"),
        {"channel": 5},
    ),
    "FEMTO with semicolons": (
        format_rows("{stamp.hour};{stamp.minute};{stamp.second};{fraction:.5g};{x}"),
        {},
    ),
    "seconds and microseconds": ("sec,usec,x\n" + format_rows("{stamp.second},{fraction},{x}"), {}),
    "milliseconds after a colon": (format_rows("{stamp:%H:%M:%S:%f}\t{x}"), {}),
    "date, time and blanks": (format_rows("{stamp:%d.%m.%Y %H:%M:%S.%f} {x}"), {}),
    "a comma in the time": ("time;x\n" + swap_marks(format_rows("{stamp:%H:%M:%S.%f};{x}")), {}),
    "IMS": (format_rows("{y}\t{x}\t{z}\t{y}"), {"channel": 2, "rate": RATE}),
    "XJTU": (
        "Horizontal_vibration_signals,Vertical_vibration_signals\n" + format_rows("{x},{y}"),
        {"channel": "horizontal_vibration_signals", "rate": RATE},
    ),
    "SEU": (
        "Title:\tball_20_0\t\nFrequency Limit\t2000\t\nSpectral Lines\t1600\t\n"
        "Volts/Unit\t0.1\t0.1\t\nLegend\tmotor\tgearbox\t\nData\t\n" + format_rows("{y}\t{x}\t"),
        {"channel": "gearbox", "rate": RATE},
    ),
    "offsets in the first row": (
        format_rows("{t:g};{x} ;{y} ;0.9 ;0.9", 0, 1) + "\n" + format_rows("{t:g};{x} ;{y} ", 1),
        {"channel": 2},
    ),
    "R's write.table": ('"x" "y"\n' + format_rows('"{n}" {x} {y}'), {"channel": "x", "rate": RATE}),
    "R's write.csv2": ('"";"t";"x"\n' + swap_marks(format_rows('"{n}";{t};{x}')), {}),
    "MATLAB's save -ascii": (format_rows("   {t:.7e}  {x: .7e}"), {}),
    "Octave": (
        "# name: x\n# rows: 3000\n# columns: 1\n" + format_rows(" {x}") + "\n\n",
        {"rate": RATE},
    ),
    "pandas, unnamed columns": (
        "0,1,2\n" + format_rows("{y},{z},{x}"),
        {"channel": 3, "rate": RATE},
    ),
    "pandas, time deltas": ("t,x\n" + format_rows("0 days 00:00:0{t:.6f},{x}"), {}),
    "one row": (",".join(map(str, X)), {"rate": RATE}),
    "rows with names": (
        "fs,8000\n" + "\n".join(",".join([name, *map(str, v)]) for name, v in [("y", Y), ("x", X)]),
        {"channel": "x"},
    ),
    "long format": (
        "time,sensor,value\n" + format_rows("{t},fan,{y}\n{t},drive,{x}"),
        {"channel": "drive"},
    ),
    "long format, stacked": (
        "sensor,value\n" + format_rows("fan,{y}") + "\n" + format_rows("drive,{x}"),
        {"channel": "drive", "rate": RATE},
    ),
    "long format, stacked, with times": (
        "t,location,value\n" + format_rows("{t},fan,{y}") + "\n" + format_rows("{t},drive,{x}"),
        {"channel": "drive"},
    ),
    "long format, numbered": (
        "t,sensor_id,value\n" + format_rows("{t},7,{y}\n{t},9,{x}"),
        {"channel": 9},
    ),
    "a label that changes once": (
        "t,x,state\n"
        + format_rows("{t},{x},good", 0, 2000)
        + "\n"
        + format_rows("{t},{x},bad", 2000),
        {},
    ),
    "a setting on top of the data": ("Pump 3\n" + format_rows("{t} {x}"), {}),
    "the interval between files": ("Interval: 10 s\nt,x\n" + format_rows("{t},{x}"), {}),
    "units that look like times": ("Time (mS),T1 (m/s)\n" + format_rows("{ms},{x}"), {}),
    "a long preamble": (
        format_rows("option {i},{y}", 0, 1500) + "\nt,x\n" + format_rows("{t},{x}"),
        {},
    ),
    "an unlabelled rate": ("8000\n" + format_rows("{x}"), {"rate": RATE}),
    "an unlabelled rate and count": (
        "8000 3000\n" + format_rows("{y} {x}"),
        {"rate": RATE, "channel": 2},
    ),
    "settings under their names": ("fs,gain\n8000,2.5\nn,x\n" + format_rows("{i},{x}"), {}),
    "a rate for each channel": (
        "Name,a,b\nRate,100,8000\n" + format_rows(",{y},{x}"),
        {"channel": "b"},
    ),
    "a shaft's rate": ("Rate: 25 Hz\nShaft rate: 1500\n" + format_rows("{x}"), {"rate": RATE}),
    "a step without a unit": ("dt,0.125\ntime,x\n" + format_rows("{ms},{x}"), {"rate": RATE}),
    "a footer": ("t,x\n" + format_rows("{t},{x}") + "\nEnd of data\n3000 samples written", {}),
    "a summary": ("t,x\n" + format_rows("{t},{x}") + "\n\nMean,0.01\nMax,3.2\nStd dev,0.99", {}),
    "a summary beside dates": ("t,x\n" + format_rows("{stamp},{x}") + "\nMean,0.01", {}),
    "a footer under one column": ("x\n" + format_rows("{x}") + "\nEND\n\x1a", {"rate": RATE}),
    "a repeated header": (
        "\n".join("x\n" + format_rows("{x}", n, n + 1500) for n in (0, 1500)),
        {"rate": RATE},
    ),
    "a comment among the first rows": (
        "t,x\n" + format_rows("{t},{x}", 0, 2) + "\n# 0.5,0.5\n" + format_rows("{t},{x}", 2),
        {},
    ),
    "a slower channel beside it": (
        "t,x,t2,temp\n"
        + format_rows("{t},{x},{ms},{y}", 0, 900)
        + "\n"
        + format_rows("{t},{x},,", 900),
        {"channel": "x"},
    ),
    "a longer channel beside it": (
        "t,x,t2,y\n" + format_rows("{t},{x},{t},{y}") + "\n" + format_rows(",,{n},{y}"),
        {"channel": "x"},
    ),
    "an invalid cell in another channel": (
        "t,x,y\n"
        + format_rows("{t},{x},{y}", 0, 99)
        + "\n"
        + format_rows("{t},{x},OVER", 99, 200)
        + "\n"
        + format_rows("{t},{x},{y}", 200),
        {"channel": "x"},
    ),
    "names with spaces": (
        "Time (s)   Accel Y (g)   Accel X (g)\n" + format_rows("{t:.6f}   {y}   {x}"),
        {"channel": "Accel X"},
    ),
    "an empty row under a title": ('Pump\n""\nx\n' + format_rows("{x}"), {"rate": RATE}),
    "a channel called Overall": ("t,Overall\n" + format_rows("{t},{x}"), {}),
    "many channels": (
        "".join(f"c{n}," for n in range(400)) + "x\n" + format_rows("{y:.9f}," * 400 + "{x}"),
        {"channel": "x", "rate": RATE},
    ),
    "a spectrum below": (
        "n,x\n"
        + format_rows("{i},{x}")
        + "\n\nSpectrum\nHz,amplitude\n"
        + format_rows("{ms},{y}", 0, 900),
        {"rate": RATE, "channel": 2},
    ),
    "titled blocks": (
        "Channel: Y\nt,a\n"
        + format_rows("{t},{y}")
        + "\n\nChannel: X\nt,a\n"
        + format_rows("{t},{x}"),
        {"channel": "x"},
    ),
    "interleaved blocks": (
        "\n".join(
            f"Axis: {name}\nt,a\n" + format_rows("{t},{" + name + "}", n, n + 1500)
            for n in (0, 1500)
            for name in "yx"
        ),
        {"channel": "x"},
    ),
    "blocks with other names": (
        "t,y\n" + format_rows("{t},{y}") + "\nt,x\n" + format_rows("{t},{x}"),
        {"channel": "x"},
    ),
    "a comment in two cells": (
        "t,x\n"
        + format_rows("{t},{x}", 0, 900)
        + "\nEvent,pump on\nPeak seen\n"
        + format_rows("{t},{x}", 900),
        {},
    ),
    "a summary under one column": (
        "fs=8000\nx\n" + format_rows("{x}") + "\n\nRMS\n1.0\nMax:\n3.2",
        {},
    ),
    "long format, any name": (
        "t,Probe,a\n" + format_rows("{t},1,{y}\n{t},2,{x}"),
        {"channel": "2/a"},
    ),
    "long format, any name, in bursts": (
        "t,Point,a\n"
        + "\n".join(
            format_rows(row, n, n + 100)
            for n in range(0, SAMPLE_COUNT, 100)
            for row in ("{t},1,{y}", "{t},2,{x}")
        ),
        {"channel": "2/a"},
    ),
    "a square wave beside coarse times": (
        "time,pulse,x\n"
        + "\n".join(f"{i // 80 / 100},{i // 20 % 2},{X[i]}" for i in range(SAMPLE_COUNT)),
        {"channel": "x", "rate": RATE},
    ),
    "two rates": (
        "Tacho sample rate: 1000\nSample rate: 8000\n" + format_rows("{x}"),
        {"rate": RATE},
    ),
    "full scales": (
        "FS: 2000 mg\nFS=250 [dps]\nFS: 500 m/s2\nFS 4096 counts\nFS 200 ms\nfs=8000 n=3000\n"
        + format_rows("{x}"),
        {},
    ),
    "Excel's days": ("Time,x\n" + format_rows("{day:.11f},{x}"), {"rate": RATE}),
    "Excel's separator line": ("sep=;\nt;x\n" + format_rows("{t};{x}"), {}),
}


@pytest.fixture
def write_file(tmp_path):
    def write_file(text, encoding="utf-8"):
        (tmp_path / "log.csv").write_text(text + "\n", encoding)
        return tmp_path / "log.csv"

    return write_file


@pytest.mark.parametrize("layout", LAYOUTS)
def test_logger_layouts_give_samples_and_rate(write_file, layout):
    text, options = LAYOUTS[layout]
    recording = read_recording(write_file(text), **options)
    np.testing.assert_array_equal(recording.signal, np.float32(X))
    assert recording.rate == RATE


@pytest.mark.parametrize(
    "text",
    [
        format_rows("{t:.6f}\t{c:,}"),
        format_rows('{t:.6f},"{c:,}"'),
        swap_marks(format_rows("{t:.6f};{c:,}")),
        format_rows("{t:.6f};{c:,.1f}"),
        "fs 8000\n8000\n" + format_rows("{c}"),
        "us,counts\n" + format_rows("{us},{c}"),
    ],
    ids=range(6),
)
def test_integers_and_thousands_separators_are_parsed(write_file, text):
    np.testing.assert_array_equal(read_recording(write_file(text)).signal, ADC_COUNTS)


INVALID_TABLES = {
    "thousands or decimals": ("n\tx\n" + format_rows("{i}\t{c:,}"), {"rate": RATE}),
    "name of one channel and the number of another.*col3.*col2": (
        LAYOUTS["Keysight"][0],
        {"channel": 2},
    ),
    "--channel from fan/value, drive/value": (LAYOUTS["long format"][0], {}),
    "--channel from a/value, b/value": (
        "t,where,value\n" + format_rows("{i}.0,a,{y}\n{i}.5,b,{x}"),
        {},
    ),
    "names no unit.*--rate": (LAYOUTS["a step without a unit"][0], {}),
    "steps by 1.4.*e-09": (LAYOUTS["Excel's days"][0], {}),
    "no sample rate": (LAYOUTS["a shaft's rate"][0], {}),
    "line 2, column 1 is 'oops'": ("x,y\noops,0.5\n" + format_rows("{x},{y}"), {"channel": 1}),
    "line 1, column 1 is 'start'": ("start,0.5\n" + format_rows("{t},{x}", 1), {}),
    "line 1, column 2 is 'high'": ("0.1,high,0.5\n" + format_rows("{x},{y},{z}"), {"channel": 2}),
    "line 2, column 1 is 'ERR'": ("x\nERR\n" + format_rows("{x}"), {}),
    "line 100, column 1 is 'oops'": (format_corrupt_rows("{x}", "oops"), {}),
    "line 100, column 1 is 'no data'": (format_corrupt_rows("{x}", "no data"), {}),
    "line 100, column 2 is '0.1.2'": (format_corrupt_rows("{t},{x}", "0.0124,0.1.2"), {}),
    "line 100, column 2 is missing": (format_corrupt_rows("{z} {x} {y}", "1 2"), {"channel": 2}),
    "line 3001, column 2 is missing": (format_rows("{t},{x}") + "\n0.375", {}),
    "line 3002, column 1 is 'nan'": ("x\n" + format_rows("{x}") + "\nnan" * 50, {}),
    "windows of one channel": ("\n".join([",".join(map(str, X[:128]))] * 200), {"channel": 1}),
    "gap or jump after sample 1500": (
        "t,x\n" + format_rows("{t},{x}", 1500) + "\n" + format_rows("{t},{x}", 100, 1500),
        {"rate": RATE},
    ),
    "line 2 has more numbers": ("x\nabout 0.5\n" + format_rows("{x}"), {}),
    "line 2, column 2 is 'oops'": (
        "t,x\n23:59:59.8999,oops\n" + format_rows("{stamp:%H:%M:%S.%f},{x}"),
        {},
    ),
    "line 2, column 2 is 'lost'": ("n,x\n1,lost\n" + format_rows("{n},{x}", 1), {}),
    "from Ch 1, Ch 2": ("Ch 1\n" + format_rows("{x}") + "\nCh 2\n" + format_rows("{y}"), {}),
    "line 3001.*'Channel 2'.*title": (
        format_rows("{x}") + "\nChannel 2\n" + format_rows("{y}"),
        {},
    ),
    "from Channel: Y/a, Channel: X/a": (LAYOUTS["titled blocks"][0], {}),
    "from block 1/y, block 2/x": (LAYOUTS["blocks with other names"][0], {}),
    "conflict.*blocks": (
        "fs=8000\n" + format_rows("{x}") + "\nfs=4000\n" + format_rows("{x}"),
        {"rate": RATE},
    ),
    "conflict.*with --rate": (LAYOUTS["two rates"][0], {}),
    "conflict.*Tacho": (LAYOUTS["two rates"][0], {"rate": 500}),
    "8000 Hz from the time column": ("fs=500\nt,x\n" + format_rows("{t},{x}"), {"rate": 500}),
    "from 1/a, 2/a": ("t,id,a\n" + format_rows("{t},1,{x}\n{t},2,{y}"), {"channel": "a"}),
    "counter n has a gap after sample 900: it goes from 899 to 1900": (
        "fs=8000\nn,x\n" + format_rows("{i},{x}", 0, 900) + "\n" + format_rows("{i},{x}", 1900),
        {},
    ),
}


@pytest.mark.parametrize("message", INVALID_TABLES)
def test_invalid_or_ambiguous_table_is_rejected(write_file, message):
    text, options = INVALID_TABLES[message]
    with pytest.raises(InputError, match=message):
        read_recording(write_file(text), **options)


def make_time_columns():
    rng, ticks = np.random.default_rng(0), np.arange(20_000.0)
    repeated = ticks.copy()
    repeated[rng.integers(2, 19_000, 40)] -= 1
    return {
        "exact": ticks,
        "repeats": repeated,
        "jitter": ticks + rng.normal(0, 0.3, len(ticks)),
        "cumulative jitter": np.cumsum(rng.uniform(0.8, 1.2, len(ticks))),
        "scheduling delays": np.cumsum(rng.exponential(0.3, len(ticks)) + 0.7),
        "milliseconds": ticks // 8 * 8,
        "packets": ticks // 256 * 256,
        "packets stamped on arrival": np.sort(ticks // 64 * 64 + rng.uniform(0, 1, 20_000)),
    }


def save_with_times(tmp_path, ticks):
    table = pd.DataFrame({"time_s": ticks / RATE, "x": np.resize(X, len(ticks))})
    np.save(tmp_path / "a.npy", table.to_records(index=False))
    return tmp_path / "a.npy"


@pytest.mark.parametrize("timing", make_time_columns())
def test_irregular_times_are_accepted_unless_they_have_a_gap(tmp_path, timing):
    ticks = make_time_columns()[timing]
    assert read_recording(save_with_times(tmp_path, ticks)).rate == pytest.approx(RATE, rel=0.004)
    assert read_recording(save_with_times(tmp_path, ticks), RATE).rate == RATE
    with pytest.raises(InputError, match="gap or jump after sample 5120:"):
        read_recording(save_with_times(tmp_path, np.delete(ticks, range(5120, 6144))), RATE)


@pytest.mark.parametrize(("length", "pause"), [(2048, 80_000), (50, 50), (1000, 1)])
def test_pauses_between_bursts_are_rejected_as_gaps(tmp_path, length, pause):
    ticks = np.arange(20_000.0)
    with pytest.raises(InputError, match="gap or jump"):
        read_recording(save_with_times(tmp_path, ticks + ticks // length * pause))


def save_time_column(write_file, name, times):
    return write_file(
        f"{name},x\n" + "\n".join(f"{time},{x}" for time, x in zip(times, X, strict=True))
    )


def format_times(template, rate=500):
    timestamps = pd.date_range(
        "2024-01-31 10:59:57", periods=SAMPLE_COUNT, freq=f"{10**6 // rate}us"
    )
    return [template.format(t=time, ms=time.microsecond // 1000) for time in timestamps]


UNINTERPRETABLE_TIMES = {  # the cells of a time column, and the true sample rate
    "HHMMSSmmm": (format_times("{t:%H%M%S}{ms:03}"), 500),
    "HHMMSSmmm with a step of 1": (format_times("{t:%H%M%S}{ms:03}", 1000), 1000),
    "HHMMSS.mmm": (format_times("{t:%H%M%S}.{ms:03}"), 500),
    "HHMMSSffffff": (format_times("{t:%H%M%S%f}"), 500),
    "date and HHMMSS": (format_times("{t:%Y%m%d%H%M%S}"), 500),
    "date and HHMMSSmmm": (format_times("{t:%Y%m%d%H%M%S}{ms:03}"), 500),
    "unpadded milliseconds": (format_times("{t:%M%S}.{ms}"), 500),
    "15-bit ticks": (np.int64(999 + np.arange(SAMPLE_COUNT) * 32_768 / 500) % 2**15, 500),
    "first row of each packet": ([2 * n if n % 4 == 0 else "" for n in range(SAMPLE_COUNT)], 500),
}


@pytest.mark.parametrize("notation", UNINTERPRETABLE_TIMES)
def test_uninterpretable_time_column_does_not_veto_the_rate_option(write_file, notation):
    times, rate = UNINTERPRETABLE_TIMES[notation]
    recording = read_recording(save_time_column(write_file, "DATETIME", times), rate)
    np.testing.assert_array_equal(recording.signal, np.float32(X))
    assert recording.rate == rate


@pytest.mark.parametrize("name", ["time", "time_ms"])
@pytest.mark.parametrize("period", [2**40, 5000])
def test_gap_is_rejected_despite_the_rate_option(write_file, name, period):
    milliseconds = 2 * np.arange(SAMPLE_COUNT) + 300 * (np.arange(SAMPLE_COUNT) >= 1000)
    with pytest.raises(InputError, match="gap or jump after sample 1000:"):
        read_recording(save_time_column(write_file, name, milliseconds % period), 500)


@pytest.mark.parametrize("restarts", [[1500], [1024, 2048], [500, 2100]])
def test_times_that_restart_in_each_block_give_the_rate(write_file, restarts):
    indices = np.concatenate([np.arange(len(block)) for block in np.split(X, restarts)])
    recording = read_recording(save_time_column(write_file, "time", indices / RATE))
    np.testing.assert_array_equal(recording.signal, np.float32(X))
    assert recording.rate == RATE
    indices[200:400] += 50
    with pytest.raises(InputError, match="gap or jump"):
        read_recording(save_time_column(write_file, "time", indices / RATE))


@pytest.mark.parametrize(
    ("template", "separator"),
    [("1,{}", ";"), ('1,"{}",ok', ","), ('pump;"[{}]"', ", "), ("1\t{}", " "), ("{},1", ";")],
)
@pytest.mark.parametrize("row_count", [1, 8])
def test_record_in_one_cell_is_rejected(write_file, template, separator, row_count):
    row = template.format(separator.join(map(str, X)))
    with pytest.raises(InputError, match="record in one cell"):
        read_recording(write_file("\n".join(["id,wave", *[row] * row_count])), RATE, 1)


def test_channel_all_selects_only_vibration_channels(write_file):
    path = write_file("n,time,x,rpm,y,spare,fs\n" + format_rows("{i},{t},{x},{c},{y},0,8000"))
    recordings = read_channels(path, channel="all")
    assert [recording.name for recording in recordings] == [
        f"{path}, channel x",
        f"{path}, channel y",
    ]
    for channel in ["y, 3", ["y", 3]]:
        signals = [recording.signal for recording in read_channels(path, channel=channel)]
        np.testing.assert_array_equal(signals, np.float32([Y, X]))
    with pytest.raises(InputError, match="one is needed"):
        read_recording(path, channel="all")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16-le", "shift_jis"])
def test_encoding_option_decodes_channel_names(write_file, encoding):
    path = write_file("t,水平,垂直\n" + format_rows("{t},{y},{x}"), encoding)
    recording = read_recording(path, channel="垂直", encoding=encoding)
    np.testing.assert_array_equal(recording.signal, np.float32(X))


@pytest.mark.parametrize("row_index", [0, 1500, SAMPLE_COUNT - 1])
@pytest.mark.parametrize("separator", ",;\t")
def test_line_break_in_a_quoted_cell_preserves_all_rows(write_file, row_index, separator):
    lines = ['t,note,"x\n(g)"', *format_rows("{t},ok,{x}").split("\n")]
    lines[row_index + 1] = lines[row_index + 1].replace("ok", '"belt\nchanged"')
    recording = read_recording(write_file("\n".join(lines).replace(",", separator)), channel="x")
    np.testing.assert_array_equal(recording.signal, np.float32(X))


def test_line_numbers_account_for_quoted_line_breaks(write_file):
    with pytest.raises(InputError, match="line 102, column 2 is 'oops'"):
        read_recording(write_file('t,"x\n(g)"\n' + format_corrupt_rows("{t},{x}", "0.0124,oops")))


@pytest.mark.parametrize("row", ["{i}\t{c:,}", "{c:,}"])
def test_hint_for_an_ambiguous_comma_resolves_it(write_file, row):
    text = format_rows(row)
    with pytest.raises(InputError, match=r"delete every ','.*replace each with '\.'.*thousands="):
        read_recording(write_file(text), RATE)
    as_integers, as_decimals = (
        read_recording(write_file(text.replace(",", replacement)), RATE)
        for replacement in ("", ".")
    )
    np.testing.assert_allclose(as_integers.signal, 1000 * as_decimals.signal, rtol=1e-6)


def test_wide_table_with_a_header_is_not_transposed(write_file):
    names = ",".join(f"c{n}" for n in range(100))
    with pytest.raises(InputError, match="fewer such rows than it has named columns"):
        read_recording(write_file(names + "\n" + format_rows("{x}," * 99 + "{y}", 0, 50)), RATE, 1)
