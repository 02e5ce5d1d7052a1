"""Diagnose recordings with a saved model."""

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mdcnn_tf.cli import common
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import check_plot_path
from mdcnn_tf.reporting.terminal import print_table

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a .keras or .tflite file")
    add("files", type=Path, nargs="+", metavar="FILE")
    add("--per-window", type=Path, metavar="CSV", help="write every window's result")
    add("--plot", type=Path, metavar="PNG", help="draw the results over time")
    add("--report", type=Path, metavar="FILE.html", help="write a page with verdicts and plots")
    add("--overwrite", action="store_true", help="let --per-window replace a file")
    common.add_reading_arguments(parser)


def run(options: Namespace) -> None:
    from mdcnn_tf import api
    from mdcnn_tf.diagnosis import trend
    from mdcnn_tf.diagnosis.prediction import create_unusable_diagnosis
    from mdcnn_tf.diagnosis.saved_model import check_output_path
    from mdcnn_tf.reporting import diagnosis_text

    if options.per_window:
        check_output_path(options.per_window, options.overwrite)
    check_plot_path(options.plot)
    common.check_report_path(options.report)
    model = api.open_model(options.model)
    is_healthy_only = model.card.healthy_only
    files, times = (
        trend.sort_by_timestamp(options.files) if is_healthy_only else (options.files, None)
    )
    if options.plot and not is_healthy_only and len(files) > diagnosis_text.MAX_TIMELINES:
        raise InputError(
            f"{options.plot}: one plot holds at most {diagnosis_text.MAX_TIMELINES} recordings. "
            f"Received: {len(files)}"
        )

    diagnoses = []
    summaries = []
    errors = []
    for file in files:
        try:
            diagnoses.append(api.predict(model, file, **common.get_reader_options(options)))
            summaries.append(diagnoses[-1].get_summary())
        except InputError as error:
            errors.append(str(error))
            log.error(f"error: {error}")
            if is_healthy_only:  # a trend must show that this recording is missing
                diagnoses.append(create_unusable_diagnosis(str(file), model.card, None))

    if options.json:
        print(json.dumps(summaries))
    elif diagnoses:
        print_table(
            diagnosis_text.format_table(diagnoses),
            diagnosis_text.format_title(diagnoses),
            "\n".join(diagnosis_text.list_findings(diagnoses)),
        )
    if summaries and options.per_window:
        diagnosis_text.write_window_table(diagnoses, options.per_window)
    if diagnoses and options.plot:
        from mdcnn_tf.reporting import diagnosis_plots, output

        output.save_figure(diagnosis_plots.plot_overview(diagnoses, times), options.plot)
    if diagnoses and options.report:
        diagnosis_text.write_report(options.report, diagnoses, times, errors)

    # For a healthy-only model, exit status 0 must not hide an invalid recording.
    failures = [
        diagnosis
        for diagnosis in diagnoses
        if not (diagnosis.is_valid if is_healthy_only else diagnosis.windows)
    ]
    for diagnosis in failures:
        if options.json and diagnosis.reason:  # otherwise the reason has been printed already
            log.error(f"error: {diagnosis.file}: {diagnosis.reason}")
    if errors or failures:
        sys.exit(1)
