"""Groups jobs into stacks, each of which JAX trains as one computation."""

import math
import pickle
from collections import defaultdict
from itertools import batched

import keras
import numpy as np

from mdcnn_tf import backend
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data
from mdcnn_tf.experiments.job import Job, compute_network_key, is_built_in
from mdcnn_tf.experiments.run_data import RunData
from mdcnn_tf.protocols import Split
from mdcnn_tf.training import objective
from mdcnn_tf.training.fit import count_steps

Stack = tuple[Job, ...]

MAX_DEFAULT_STACK_SIZE = 64  # a larger stack is hardly faster, and stores its results later
# Patches, gradients and the larger batches of prediction, relative to the layers' outputs.
MEMORY_FACTOR = 12


def create_stacks(jobs: list[Job], stack_size: int | None, free_bytes: int) -> list[Stack]:
    """Return stacks that together hold each job once.

    Args:
        jobs: Jobs that will be trained with JAX.
        stack_size: The most jobs in a stack. By default, as many as fit in `free_bytes`.
        free_bytes: The GPU memory that one worker may use, or 0 on a CPU.
    """
    if (stack_size or free_bytes) <= 1:
        return [(job,) for job in jobs]
    stacks: list[Stack] = []
    groups: dict[tuple, list[Job]] = defaultdict(list)
    examples: dict[tuple, RunData] = {}
    for job in jobs:
        try:
            run_data = RunData(job.run, data.load_run_recordings(job.run))
        except InputError:  # its worker reports this, and the other jobs go on
            stacks.append((job,))
            continue
        shapes = _describe_shapes(job, run_data)
        groups[shapes].append(job)
        examples.setdefault(shapes, run_data)
    for shapes, group in groups.items():
        size = 1
        if len(group) > 1:
            size = _choose_size(group[0], examples[shapes], stack_size, free_bytes)
        stacks += batched(group, math.ceil(len(group) / math.ceil(len(group) / size)))
    return stacks


def _describe_shapes(job: Job, run_data: RunData) -> tuple:
    run, split = job.run, run_data.split
    tests = (len(run.trials), run.mean_of_last, bool(len(split.validation)))
    network_key = compute_network_key(job, run_data.recordings)
    return network_key, count_steps(run.recipe, split.train), tests


def _choose_size(job: Job, run_data: RunData, stack_size: int | None, free_bytes: int) -> int:
    architecture = pickle.loads(job.architecture)[0]
    if architecture.is_estimator:
        return 1
    split = run_data.split
    with backend.build_on_host():
        model = run_data.build_model(architecture, seed=0)
        if not is_built_in(architecture):
            other_model = run_data.build_model(architecture, seed=1)
            if not _are_interchangeable(model, other_model, split):
                return 1
    fitting_count = free_bytes // _estimate_bytes(job, model, split)
    return stack_size or max(1, min(fitting_count, MAX_DEFAULT_STACK_SIZE))


def _are_interchangeable(model: keras.Model, other: keras.Model, split: Split) -> bool:
    """Return whether two builds of a user's model differ only in the values of their variables."""
    networks = [model.get_layer("network"), other.get_layer("network")]
    custom = objective.get_custom_training(networks[0])
    shapes = [[variable.shape for variable in network.variables] for network in networks]
    if (custom and custom.needs_keras_fit) or shapes[0] != shapes[1]:
        return False
    # Random values, because a constant may be multiplied by a weight that starts at zero.
    rng = np.random.default_rng(0)
    for variable, other_variable in zip(*(network.variables for network in networks), strict=True):
        variable.assign(variable + variable.trainable * rng.normal(0, 0.01, variable.shape))
        other_variable.assign(variable)
    windows = split.train[:4].samples()
    return np.array_equal(model(windows, training=True), other(windows, training=True))


def _estimate_bytes(job: Job, model: keras.Model, split: Split) -> int:
    """Return roughly how much device memory one run takes."""
    run = job.run
    outputs = keras.tree.flatten([layer.output for layer in model.get_layer("network").layers])
    output_size = sum(math.prod(size or 1 for size in output.shape[1:]) for output in outputs)
    # Watched windows stay on the device, and so do training windows that have their own noise.
    window_count = len(split.validation) + len(split.train) * (run.train_snr_db is not None)
    window_count += len(split.test) * len(run.trials) * bool(run.mean_of_last)
    step_size = MEMORY_FACTOR * (run.recipe.batch_size * output_size + model.count_params())
    return 4 * (step_size + window_count * math.prod(model.input_shape[1:]))
