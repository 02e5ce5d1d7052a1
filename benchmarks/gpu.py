"""Time a table's runs on a GPU, beside PyTorch. It needs JAX and PyTorch, and takes a few minutes.

Ours is the rate of whole epochs in a worker, once compiled: features, validation or the tests of
each epoch, and checkpoints included. PyTorch's is bare steps on precomputed features.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from processes import ProcessGroup

RUN_COUNTS = {"mdcnn": 20, "wdcnn": 20, "mlkdce-pbilstm": 9}
EPOCH_COUNT = 7
TORCH_SECONDS = 3


def measure_stack(name: str, data: str | None) -> float:
    """Return the median training windows per second in the epochs after the first."""
    from dataclasses import replace

    from mdcnn_tf import backend

    backend.initialize_keras()
    import keras

    from mdcnn_tf.experiments import mdcnn_paper, mlkdce_paper
    from mdcnn_tf.experiments.data import load_run_recordings
    from mdcnn_tf.experiments.execute import Execution, execute_stack
    from mdcnn_tf.experiments.options import Options

    options = Options(data=data, models=[name], runs=RUN_COUNTS[name])
    is_second_paper = name == mlkdce_paper.PROPOSED_MODEL
    runs = (
        mlkdce_paper.create_runs(options, (), "F") if is_second_paper else mdcnn_paper.runs(options)
    )
    end_times: list[float] = []
    with tempfile.TemporaryDirectory() as directory:
        executions = []
        for run in runs:
            run = replace(run, recipe=replace(run.recipe, epochs=EPOCH_COUNT))
            checkpoint = Path(directory, f"{run.seed}.npz")
            executions.append(Execution(run, load_run_recordings(run), checkpoint=checkpoint))
        # All runs are kept going, even at 100%, so that each timed epoch does the same work.
        for execution in executions:
            execution.training.callbacks.callbacks[-1].should_stop = lambda: False
        executions[-1].training.callbacks.append(
            keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: end_times.append(time.time()))
        )
        execute_stack(executions)
    batches = executions[0].training.task.batches
    seconds = median(map(float.__sub__, end_times[1:], end_times))
    return len(runs) * batches.step_count * batches.recipe.batch_size / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="as for the paper scripts (default: the real CWRU files)")
    data = parser.parse_args().data
    os.environ["KERAS_BACKEND"] = "jax"
    print("| Training windows/s | Runs | PyTorch | Ours | Ratio |\n|---|---|---|---|---|")
    our_process, torch_process = ProcessGroup(1), ProcessGroup(1)
    for name, run_count in RUN_COUNTS.items():
        other = torch_process("torch_training.measure_graphs", name, run_count, TORCH_SECONDS)
        ours = our_process("gpu.measure_stack", name, data)
        print(
            f"| {name} | {run_count} | {other:,.0f} | {ours:,.0f} | {ours / other:.2f} |",
            flush=True,
        )
