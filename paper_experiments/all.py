"""Every table and figure. Scripts share their runs, and finished runs are not repeated."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mdcnn_tf import arguments
from mdcnn_tf.errors import InputError, exit_on_input_error
from mdcnn_tf.experiments import registry, runner
from mdcnn_tf.experiments.options import NotApplicableError, Options, parse_options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.experiments.store import Store

log = logging.getLogger("mdcnn_tf.all")


def main(options: Options) -> None:
    """Run every experiment that supports `options`, or with --prune only drop unplanned runs."""
    arguments.configure_logging()
    options.reject_options("it names the tasks of one script; run that script instead", "tasks")
    experiments = registry.select_experiments(options)
    runs = []
    for experiment in [] if options.replot else list(experiments):
        with skip_if_not_applicable(experiment, experiments):
            runs += experiment.create_runs(options)
    store = Store(options.out / "runs", any_platform=options.any_platform)
    if options.prune:
        store.prune(runner.create_jobs(runs))
        return
    if runs:  # all at once, so that no worker waits for the end of a script
        runner.train_missing_runs(
            runs, store, options.workers, options.scheduler, stack_size=options.stack
        )
    for experiment in list(experiments):
        if experiment.keeps_csv or not options.replot:
            with skip_if_not_applicable(experiment, experiments):
                experiment.perform(options, standalone=False)
    if not experiments:
        raise InputError("no script supports this combination of options")


@contextmanager
def skip_if_not_applicable(experiment: Experiment, experiments: list[Experiment]) -> Iterator[None]:
    """Remove `experiment` from `experiments`, with a message, if the block rejects an option."""
    try:
        yield
    except NotApplicableError as error:
        log.info(f"skipping {experiment.name}: {error}")
        experiments.remove(experiment)


if __name__ == "__main__":
    with exit_on_input_error():
        main(parse_options(__doc__))
