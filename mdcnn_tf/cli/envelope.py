"""Name a bearing's damaged parts, with no training on your machine."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mdcnn_tf import arguments
from mdcnn_tf.cli import common
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import check_plot_path
from mdcnn_tf.reporting.terminal import print_table
from mdcnn_tf.signals.bearing import BEARINGS, FaultOrders, fault_orders

if TYPE_CHECKING:
    from mdcnn_tf.signals.envelope import EnvelopeAnalysis

JSON_FIELDS = (
    "verdict",
    "faults",
    "probabilities",
    "scores",
    "evidence",
    "threshold",
    "rpm",
    "rpm_range",
    "band",
    "fault_frequencies",
    "source",
)
DESCRIPTIONS = {
    "inner": "Impacts repeat at the fault frequency of the inner race.",
    "outer": "Impacts repeat at the fault frequency of the outer race.",
    "ball": "Impacts repeat at the fault frequency of a ball or roller.",
    "cage": "Impacts repeat once in each turn of the cage.",
    "none": "No part of the bearing could be named as damaged. This does not prove health.",
}
EVIDENCE_NOTE = (
    "Each part is judged separately, by a network that was trained on simulated machines. Evidence "
    "is its probability as odds in dB. Neither measures the size of the damage. Before acting, "
    "check that the spectrum has peaks on the marked lines."
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--bearing", metavar="NAME", help=", ".join(BEARINGS))
    add("--orders", metavar="INNER,OUTER,BALL", help="impacts per turn of the shaft")
    add(
        "--balls",
        type=arguments.make_integer_parser(3, 500),
        metavar="N",
        help="with the two diameters",
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--rpm", type=float, metavar="N", help="the shaft's speed, within 5%%")
    add("--tach", metavar="CHANNEL", help="a tachometer's pulses; the speed may then vary")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--pulses-per-turn", type=int, default=1, metavar="N", help="of --tach (default: 1)")
    add("--ball-diameter", type=float, metavar="D")
    add("--pitch-diameter", type=float, metavar="D", help="in the ball diameter's unit")
    add("--contact-angle", type=float, default=0.0, metavar="DEG")
    add("--plot", type=Path, metavar="PNG", help="draw the envelope spectrum")
    add("--report", type=Path, metavar="HTML", help="write the verdict and plot as one web page")
    common.add_reading_arguments(parser)
    parser.epilog = "To combine several channels in one verdict: --channel all, or --channel 2,3."


def run(options: Namespace) -> None:
    from mdcnn_tf.diagnosis.envelope import envelope

    check_plot_path(options.plot)
    common.check_report_path(options.report)
    analysis = envelope(
        options.file,
        options.rpm,
        _parse_bearing(options),
        tach=options.tach,
        pulses_per_turn=options.pulses_per_turn,
        **common.get_reader_options(options),
    )
    if options.json:
        fields = {name: getattr(analysis, name) for name in JSON_FIELDS}
        print(json.dumps({"file": str(options.file)} | fields))
    else:
        print_table(_make_table(analysis), analysis.headline, _format_note(analysis))
    if options.plot or options.report:
        _write_outputs(analysis, options)


def _make_table(analysis: "EnvelopeAnalysis") -> list[list[str]]:
    return [["Part", "Damaged", "Probability", "Evidence (dB)", "Frequency (Hz)"]] + [
        [
            fault,
            "yes" if fault in analysis.faults else "",
            _format_probability(analysis.probabilities[fault]),
            f"{analysis.evidence[fault]:+.1f}",
            f"{frequency:.1f}",
        ]
        for fault, frequency in analysis.fault_frequencies.items()
    ]


def _format_probability(probability: float) -> str:
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _format_note(analysis: "EnvelopeAnalysis") -> str:
    speed = f"{analysis.rpm:.0f} rpm"
    if analysis.rpm_range:
        speed += " on average, from {:.0f} to {:.0f}".format(*analysis.rpm_range)
    low, high = analysis.band
    return (
        f"A part is named above {analysis.threshold:.1f} dB of evidence; 'none' does not prove "
        f"health. Speed: {speed}. Demodulated {low:.0f} to {high:.0f} Hz of {analysis.source}."
    )


def _write_outputs(analysis: "EnvelopeAnalysis", options: Namespace) -> None:
    from mdcnn_tf.reporting import envelope_plot, html, output

    figure = envelope_plot.plot_envelope(analysis, options.file.name)
    if options.plot:
        output.save_figure(figure, options.plot)
    if options.report:
        descriptions = [DESCRIPTIONS[fault] for fault in analysis.faults or ["none"]]
        sections: list[tuple[str, list[html.Item]]] = [
            (analysis.headline, [*descriptions, _make_options_table(options)]),
            ("Evidence", [_make_table(analysis), _format_note(analysis), EVIDENCE_NOTE]),
            ("Envelope spectrum", [figure]),
        ]
        html.write_report(options.report, f"Envelope analysis of {options.file.name}", sections)


def _make_options_table(options: Namespace) -> list[list[str]]:
    bearing = _parse_bearing(options)
    if isinstance(bearing, FaultOrders):
        bearing = "orders: " + ", ".join(f"{part} {x:.4g}" for part, x in vars(bearing).items())
    if options.tach is None:
        speed = f"{options.rpm:g} rpm"
    else:
        speed = f"channel {options.tach}, {options.pulses_per_turn} pulses per turn"
    return [
        ["File", "Channels", "Stated speed", "Bearing"],
        [str(options.file), options.channel or "default", speed, bearing],
    ]


def _parse_bearing(options: Namespace) -> str | FaultOrders:
    if options.balls:
        if not 0 < (options.ball_diameter or 0) < (options.pitch_diameter or 0):
            raise InputError("--balls needs a --ball-diameter and a larger --pitch-diameter")
        return fault_orders(
            options.balls, options.ball_diameter, options.pitch_diameter, options.contact_angle
        )
    if options.orders is None:
        return options.bearing
    try:
        return FaultOrders(*map(float, options.orders.split(",")))
    except (TypeError, ValueError):
        raise InputError(
            f"--orders {options.orders}: expected three numbers, as in 5.4,3.6,4.7"
        ) from None
