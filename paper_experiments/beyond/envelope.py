"""Name the damaged parts on real rigs with a network that has only seen simulated machines."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from mdcnn_tf import datasets
from mdcnn_tf.experiments import robustness
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.signals.bearing import BEARINGS, FaultOrders, fault_orders
from mdcnn_tf.signals.envelope import analyse
from mdcnn_tf.signals.envelope.speed_check import SpeedMismatchError
from mdcnn_tf.signals.recording import Recording

DATASET_NAMES = {"cwru": "cwru-bearings", "uestc": "uestc", "mfpt": "mfpt"}
RIG_ORDERS = {
    "CWRU drive end": BEARINGS["6205"],
    "CWRU fan end": BEARINGS["6203"],
    # UESTC gives no geometry. This one fits the lines in its own recordings.
    "UESTC": fault_orders(8, 0.2325, 1),
    "MFPT": BEARINGS["mfpt"],
}
EXCERPT_SECONDS = 2
WRONG_SPEED_RATIOS = (2 / 3, 3 / 2)
FAULT_LABELS = ("inner", "outer", "ball")
COMPOUND_LABEL = "inner+outer"
CLASS_TITLES = {"normal": "Healthy", "inner": "Inner", "outer": "Outer", "ball": "Ball"}
NOTE = (
    "The network was trained on simulated machines only, but all of these rigs were looked at "
    "while it was designed. UESTC's orders are estimated from its own spectra. A class's column "
    "counts the recordings for which exactly the damaged parts were named. 'Both races' are "
    "synthetic: each is the sum of an inner-race and an outer-race recording at one speed, and "
    "they do not enter the mean recall. 'As other bearings' counts false alarms when each healthy "
    "recording is analysed as every other bearing known by name. For the last two columns, each "
    "faulty recording's speed is stated as 2/3 and as 3/2 of the true one."
)


def compute_results(options: Options) -> pd.DataFrame:
    def load_dataset(name: str) -> list[Recording]:
        conditions = datasets.DATASETS[name].conditions[:1] if options.quick else ()
        return datasets.load(DATASET_NAMES[name], conditions, options.source)

    names = (
        list(DATASET_NAMES) if options.data is None else [options.require_dataset(*DATASET_NAMES)]
    )
    rows = []
    for name, recordings in robustness.load_available_datasets(names, load_dataset).items():
        metadata = {
            "data": datasets.describe(name, options.source),
            "scale": "quick" if options.quick else "full",
        }
        for recording in [*recordings, *mix_race_faults(name, recordings)]:
            rig = get_rig_name(name, recording)
            rows += [row | metadata for row in analyse_recording(recording, rig, options)]
    return pd.DataFrame(rows)


def get_rig_name(dataset_name: str, recording: Recording) -> str:
    if dataset_name == "cwru":
        return "CWRU drive end" if recording.group.startswith("DE") else "CWRU fan end"
    return datasets.DATASETS[dataset_name].title


def mix_race_faults(dataset_name: str, recordings: list[Recording]) -> Iterator[Recording]:
    """Add an outer-race recording of the same rig, speed and rate to each inner-race recording."""

    def get_setup(recording: Recording) -> tuple[str, str, float]:
        return get_rig_name(dataset_name, recording), recording.condition, recording.rate

    for index, inner in enumerate(x for x in recordings if x.label == "inner"):
        matches = [x for x in recordings if x.label == "outer" and get_setup(x) == get_setup(inner)]
        if matches:
            outer = matches[index % len(matches)]
            length = min(len(inner.signal), len(outer.signal))
            signal = inner.signal[:length] + outer.signal[:length]
            group = f"{inner.group}+{outer.group}"
            yield replace(inner, signal=signal, label=COMPOUND_LABEL, group=group)


def analyse_recording(
    recording: Recording, rig: str, options: Options
) -> Iterator[dict[str, object]]:
    """Yield a row for the whole recording and for each excerpt, in each case that applies."""
    assert recording.rpm is not None
    is_simulated_uestc = rig == "UESTC" and options.source == datasets.SIMULATED
    true_orders = BEARINGS["6205"] if is_simulated_uestc else RIG_ORDERS[rig]
    cases = [("own", true_orders, 1.0)]
    if recording.label == "normal":
        cases += [(name, x, 1.0) for name, x in BEARINGS.items() if x != true_orders]
    length = round(EXCERPT_SECONDS * recording.rate)
    starts = range(0, len(recording.signal) - length + 1, length)[: 1 if options.quick else None]
    spans = [("whole", recording.signal)]
    spans += [(f"{EXCERPT_SECONDS} s", recording.signal[i : i + length]) for i in starts]
    for index, (span, signal) in enumerate(spans):
        # Wrong speeds are tried on the whole recording and its first excerpt.
        ratios = WRONG_SPEED_RATIOS if index < 2 and recording.label in FAULT_LABELS else ()
        for geometry, orders, ratio in [*cases, *(("own", true_orders, x) for x in ratios)]:
            yield (
                {"rig": rig, "bearing": recording.group, "condition": recording.condition}
                | {"span": span, "geometry": geometry, "speed_ratio": round(ratio, 3)}
                | {"label": recording.label}
                | name_faults(replace(recording, signal=signal), ratio * recording.rpm, orders)
            )


def name_faults(recording: Recording, rpm: float, orders: FaultOrders) -> dict[str, object]:
    try:
        analysis = analyse(recording, rpm, orders)
    except SpeedMismatchError:
        return {"verdict": "refused", "faults": "none"}
    return {
        "verdict": analysis.verdict,
        "faults": "+".join(sorted(analysis.faults)) or "none",
        "evidence": round(max(analysis.evidence.values()), 1),
    }


def summarise_rows(rig: str, span: str, rows: pd.DataFrame) -> dict[str, str]:
    is_refused = rows.verdict == "refused"
    is_correct = (rows.faults == rows.label.replace("normal", "none")) & ~is_refused
    has_wrong_part = rows.apply(
        lambda row: not set(row.faults.split("+")) <= {"none", *row.label.split("+")}, axis=1
    )
    has_true_speed = rows.speed_ratio == 1
    is_standard = has_true_speed & (rows.geometry == "own")
    recalls = is_correct[is_standard & rows.label.isin(CLASS_TITLES)].groupby(rows.label).mean()
    return {
        "Rig": rig,
        "Length": span,
        **{
            title: format_count(is_correct[is_standard & (rows.label == label)])
            for label, title in (CLASS_TITLES | {COMPOUND_LABEL: "Both races"}).items()
        },
        "Mean recall (%)": f"{100 * recalls.mean():.1f}",
        "Wrong part": format_count(has_wrong_part[is_standard & (rows.label != "normal")]),
        "Refused": format_count(is_refused[is_standard]),
        "As other bearings": format_count(has_wrong_part[rows.geometry != "own"]),
        "Wrong speed: refused": format_count(is_refused[~has_true_speed]),
        "Wrong speed: wrong part": format_count(has_wrong_part[~has_true_speed]),
    }


def format_count(flags: pd.Series) -> str:
    return f"{flags.sum()} of {len(flags)}" if len(flags) else "-"


def write_table(results: pd.DataFrame, output: Output) -> None:
    rows = []
    for span, span_rows in results.groupby("span", sort=False):
        rows += [summarise_rows(rig, span, x) for rig, x in span_rows.groupby("rig", sort=False)]
        rows.append(summarise_rows("All", span, span_rows))
    output.table(pd.DataFrame(rows), "Naming the fault by envelope analysis", results, NOTE)


EXPERIMENT = Experiment("beyond_envelope", write_table, measure=compute_results)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
