"""The cache key of an experiment that trains the default model of `mdcnn train`, without runs."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mdcnn_tf import backend, datasets
from mdcnn_tf.architectures import get_architecture
from mdcnn_tf.diagnosis.train import DEFAULT_MODEL
from mdcnn_tf.experiments import cache_key, robustness
from mdcnn_tf.experiments.options import Options


def compute_source_checksum(function: Callable) -> str:
    """Return the checksum of the script that defines `function`, and of the modules it imports."""
    checksum, module_names = cache_key.hash_file(Path(inspect.getfile(function)))
    # These are loaded by name, so no import statement shows them.
    module_names |= {"mdcnn_tf.api", f"mdcnn_tf.models.{DEFAULT_MODEL}"}
    return cache_key.compute_source_checksum(module_names, checksum)


def hash_inputs(dataset_names: tuple[str, ...], options: Options) -> list[str]:
    """Return a checksum for each available data set, which covers the settings and platform."""
    is_short = options.quick or options.data == datasets.SIMULATED
    names = dataset_names[: 1 if is_short else None]
    load = partial(datasets.load, source=options.source)
    architecture = get_architecture(DEFAULT_MODEL)
    checksums = []
    for recordings in robustness.load_available_datasets(names, load).values():
        window_length = architecture.window_for(recordings[0].rate)
        recipe = architecture.get_recipe(window_length)
        settings = [options.quick, options.seed, window_length, recipe]
        inputs = [settings, cache_key.compute_data_checksum([recordings]), backend.get_platform()]
        checksums.append(cache_key.compute_checksum(inputs)[:8])
    return checksums
