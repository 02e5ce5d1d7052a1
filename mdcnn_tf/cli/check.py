"""Show the versions and devices, and run a short training on each device."""

import platform
from argparse import ArgumentParser, Namespace

from mdcnn_tf import __version__, backend
from mdcnn_tf.errors import InputError
from mdcnn_tf.reporting.terminal import print_table


def add_arguments(parser: ArgumentParser) -> None:
    """This command has no arguments."""


def run(_: Namespace) -> None:
    from importlib.metadata import version

    gpus = backend.reserve_gpus_for_workers()
    import keras

    from mdcnn_tf.experiments import device_check

    libraries = (keras.backend.backend(), "keras", "numpy", "scipy", "PyWavelets")
    print(f"mdcnn-tf {__version__}, Python {platform.python_version()}, {platform.platform()}")
    print(", ".join(f"{name} {version(name)}" for name in libraries))
    print(
        f"{backend.get_core_count()} cores and {len(gpus)} GPUs; "
        f"training uses {backend.get_device_name()}"
    )
    if (
        not gpus
        and keras.backend.backend() == "tensorflow"
        and (reason := backend.get_gpu_errors())
    ):
        print(f"Why TensorFlow uses no GPU:\n{reason}")

    results = device_check.check_devices(gpus)
    rows = [
        [
            *(result.model, result.device, f"{result.windows_per_second:,.0f}"),
            "yes" if result.loss_decreased else "no",
            "-" if result.device == "cpu" else f"{result.max_difference:.1e}",
        ]
        for result in results
    ]
    header = ["Model", "Device", "Windows/s", "Loss falls", "Difference from the CPU"]
    print_table([header, *rows], "\nA short training on simulated signals")
    if failures := [
        f"{result.model} on {result.device}" for result in results if not result.passed
    ]:
        raise InputError(f"this installation does not train correctly: {', '.join(failures)}")
