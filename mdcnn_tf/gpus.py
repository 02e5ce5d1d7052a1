"""Lists NVIDIA GPUs without opening them, since each process that opens one takes its memory."""

import os
import shutil
import subprocess
import sys
from typing import NamedTuple


class Gpu(NamedTuple):
    """A GPU that the user allows this program to use."""

    name: str  # as in CUDA_VISIBLE_DEVICES
    memory_limit_mb: float | None = None  # if the user set one in TensorFlow


def list_gpus() -> list[Gpu]:
    """Return the GPUs that CUDA_VISIBLE_DEVICES and the user's TensorFlow settings allow."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        names = os.environ["CUDA_VISIBLE_DEVICES"].replace(" ", "").split(",")
    else:
        names = [str(index) for index in range(len(_query_gpus("index")))]
    if not (tf := sys.modules.get("tensorflow")) or os.environ.get("KERAS_BACKEND") == "jax":
        return [Gpu(name) for name in names if name not in ("", "-1")]
    gpus = []
    for device in tf.config.get_visible_devices("GPU"):
        index = int(device.name.rpartition(":")[2])
        limits = [c.memory_limit for c in tf.config.get_logical_device_configuration(device) or ()]
        name = names[index] if index < len(names) else str(index)
        gpus.append(Gpu(name, sum(filter(None, limits)) or None))
    return gpus


def get_free_bytes(gpu: Gpu) -> int:
    """Return how much of a GPU's memory no process uses."""
    return (
        min(map(int, filter(str.isdigit, _query_gpus("memory.free", gpu.name))), default=0) * 2**20
    )


def _query_gpus(field: str, name: str = "") -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    process = subprocess.run(
        [*command, *[f"--id={name}"] * bool(name)], capture_output=True, text=True
    )
    return [] if process.returncode else process.stdout.split()
