"""Every name that the released docs show, or that the released labs use, can be imported."""

from functools import reduce
from importlib import import_module

import pytest

PUBLIC_NAMES = {
    "": "InputError adapt envelope evaluate explain export load_model open_model predict train",
    "architectures": "Architecture.window_for",
    "datasets": "DATASETS Dataset describe load",
    "datasets.cwru": "load",
    "datasets.own": "load_labelled",
    "datasets.readers": "as_recording read_channels read_recording",
    "datasets.simulated": "Fault simulate",
    "experiments.mdcnn_paper": "runs",
    "experiments.options": "Options",
    "experiments.run": "Trial",
    "experiments.script": "Experiment.main Experiment.perform",
    "fault_naming.train": "",
    "features": "make_dataset",
    "features.dwt": "DWT",
    "features.inputs": "multi_domain raw_signal scalogram_image",
    "features.scalogram": "Scalogram",
    "features.statistics": "NAMES Statistics",
    "models": "MODELS Architecture build for_sklearn join",
    "models.dcae": "reconstruction_error",
    "models.layers": "FusedBatchNormalization FusedLSTM SignalConv1D SmallImageConv2D classify",
    "models.mdcnn": "blocks mdcnn",
    "models.mlkdce": "VARIANTS bilstm_over_time module stem",
    "protocols": "Sampling class_names published strict unseen_bearings",
    "reporting.comparisons": "by_task",
    "reporting.envelope_plot": "plot_envelope",
    "reporting.output": "Output.table",
    "reporting.style": "in_reading_order",
    "signals.bearing": "BEARINGS fault_orders",
    "signals.envelope": "analyse envelope_spectrum",
    "signals.noise": "add_noise",
    "signals.recording": "Recording.seconds",
    "signals.screening": "require_sound",
    "signals.windows": "Windows.samples Windows.with_samples cut overlap_share whole",
    "teaching.checks": "assert_same check",
    "teaching.data": "load",
    "teaching.pictures": "accuracies attention bearing confusion fields network scalograms sound",
    "training.fit": "accuracy fit predict",
    "training.recipes": "ROBUST Recipe",
}


@pytest.mark.parametrize("module_name", PUBLIC_NAMES)
def test_public_names_are_importable(module_name):
    module = import_module(f"mdcnn_tf.{module_name}".rstrip("."))
    for name in PUBLIC_NAMES[module_name].split():
        assert reduce(getattr, name.split("."), module) is not None
