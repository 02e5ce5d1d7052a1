"""Initialises Keras: its devices, its thread pools, its precision and its native logs."""

import logging
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

from mdcnn_tf import gpus

# What TensorFlow and LiteRT print at start-up, whatever their log level.
NATIVE_LOG_PATTERN = re.compile(
    rb"[IW]\d{4} |[\d :.-]+: [IW] |INFO: Created TensorFlow Lite"
    rb"|WARNING: (All log messages before|Read-only tensor)|fully_quantize: "
)

log = logging.getLogger(__name__)
_stderr_lock = threading.RLock()


def set_environment() -> None:
    """Set defaults for the environment variables that a backend reads when it starts."""
    # JAX would take most of a GPU's memory at once, and leave none for other workers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine().lower() in ("x86_64", "amd64"):
        # TensorFlow leaves oneDNN off on some processors, where pooling is then 15 times slower.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        # Keep oneDNN's kernels between steps instead of setting them up for each one.
        os.environ.setdefault("TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE", "0")
        os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")  # for AVX-512


def get_core_count() -> int:
    """Return the number of cores that affinity masks and container limits allow."""
    import loky

    return loky.cpu_count()


@contextmanager
def filter_native_logs() -> Iterator[None]:
    """Buffer standard error in the block, and then write it without the native start-up logs."""
    # The whole process shares standard error, so only one thread at a time may redirect it.
    with _stderr_lock, tempfile.TemporaryFile() as buffer:
        sys.stderr.flush()
        stderr_descriptor = os.dup(2)
        os.dup2(buffer.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(stderr_descriptor, 2)
            buffer.seek(0)
            with os.fdopen(stderr_descriptor, "wb") as stream:
                stream.writelines(line for line in buffer if not NATIVE_LOG_PATTERN.match(line))


@cache
def initialize_keras(threads: int = 0, memory_limit_mb: float | None = None) -> int:
    """Import Keras and initialise its devices.

    Args:
        threads: The size of TensorFlow's thread pools. With 0, a user's own settings are kept.
        memory_limit_mb: The most memory that TensorFlow takes on each GPU.

    Returns:
        The number of visible GPUs.
    """
    with filter_native_logs():
        import keras

        # A GPU's default, TF32, would move a spectrum's weakest bands by several dB.
        if keras.backend.backend() == "jax":
            import jax

            if jax.config.jax_default_matmul_precision is None:
                jax.config.update("jax_default_matmul_precision", "float32")
            return sum(device.platform == "gpu" for device in jax.devices())
        import tensorflow as tf

        tf.config.experimental.enable_tensor_float_32_execution(False)
        if tf.get_logger().level == logging.NOTSET:
            tf.get_logger().setLevel("ERROR")
        visible_gpus = tf.config.get_visible_devices("GPU")
        with suppress(RuntimeError):  # raised if TensorFlow has already run an operation
            _configure_thread_pools(threads)
            _configure_gpu_memory(visible_gpus, memory_limit_mb)
        tf.config.list_logical_devices()  # initialises the devices while the logs are filtered
    return len(visible_gpus)


@cache
def reserve_gpus_for_workers() -> list[gpus.Gpu]:
    """Initialise Keras with only the first GPU, and return all that workers may use."""
    with filter_native_logs():
        import keras

        available_gpus = gpus.list_gpus()
        with suppress(RuntimeError):  # raised if TensorFlow has already run an operation
            if keras.backend.backend() == "tensorflow":
                import tensorflow as tf

                tf.config.set_visible_devices(tf.config.get_visible_devices("GPU")[:1], "GPU")
            else:
                import jax

                jax.config.update("jax_cuda_visible_devices", "0")
    return available_gpus if initialize_keras() else []


def _configure_thread_pools(thread_count: int) -> None:
    import tensorflow as tf

    pools = tf.config.threading
    if thread_count or not (
        pools.get_intra_op_parallelism_threads() or "TF_NUM_INTRAOP_THREADS" in os.environ
    ):
        pools.set_intra_op_parallelism_threads(thread_count or get_core_count())
    if thread_count or not (
        pools.get_inter_op_parallelism_threads() or "TF_NUM_INTEROP_THREADS" in os.environ
    ):
        pools.set_inter_op_parallelism_threads(thread_count or 2)


def _configure_gpu_memory(devices: list, limit_mb: float | None) -> None:
    import tensorflow as tf

    for gpu in devices if limit_mb else ():
        configuration = tf.config.LogicalDeviceConfiguration(limit_mb)
        tf.config.set_logical_device_configuration(gpu, [configuration])
    # TensorFlow would allocate all of a GPU's memory at once, and leave none for other workers.
    is_configured_by_user = "TF_FORCE_GPU_ALLOW_GROWTH" in os.environ or any(
        tf.config.get_logical_device_configuration(gpu)
        or tf.config.experimental.get_memory_growth(gpu) is not None
        for gpu in devices
    )
    for gpu in [] if is_configured_by_user else devices:
        tf.config.experimental.set_memory_growth(gpu, True)


def build_on_host() -> AbstractContextManager:
    """Return a context for building models. On a GPU, JAX would compile each initialiser."""
    import keras

    return keras.device("cpu:0") if keras.backend.backend() == "jax" else nullcontext()


def is_tensorflow_on_cpu() -> bool:
    """Return whether the Keras backend is TensorFlow, and no GPU is visible to it."""
    import keras

    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not tf.config.get_visible_devices("GPU")


def has_fast_bfloat16() -> bool:
    """Return whether TensorFlow computes on a processor that has bfloat16 instructions."""
    cpuinfo = Path("/proc/cpuinfo")  # exists only on Linux
    return is_tensorflow_on_cpu() and cpuinfo.is_file() and "avx512_bf16" in cpuinfo.read_text()


@contextmanager
def use_precision(allow_bfloat16: bool) -> Iterator[str]:
    """Multiply in bfloat16 in the block, if that is allowed and fast. Yields the dtype's name."""
    if not (allow_bfloat16 and has_fast_bfloat16()):
        yield "float32"
        return
    import tensorflow as tf

    option_name = "auto_mixed_precision_onednn_bfloat16"  # the weights stay in float32
    tf.config.optimizer.set_experimental_options({option_name: True})
    try:
        yield "bfloat16"
    finally:
        tf.config.optimizer.set_experimental_options({option_name: False})


def get_gpu_errors() -> str:
    """Return the errors of TensorFlow's GPU discovery, from a subprocess with full logging."""
    program = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
    stderr_text = subprocess.run(
        [sys.executable, "-c", program],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    ).stderr
    error_messages = re.findall(
        r"\] (.*(?:Could not load|Cannot dlopen|cuInit|cuda drivers).*)", stderr_text
    )
    return "\n".join(dict.fromkeys(error_messages))


def warn_about_unused_gpu() -> None:
    """Log the cause if NVIDIA's driver is installed. Call it when Keras sees no GPU."""
    is_gpu_disabled = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not shutil.which("nvidia-smi") or is_gpu_disabled:
        return
    if get_platform().startswith("jax"):
        log.warning('This machine has an NVIDIA driver, but JAX needs `pip install ".[jax]"`.')
    else:
        log.warning(
            "This machine has an NVIDIA driver, but TensorFlow is not using a GPU. It needs "
            f'Linux (or WSL 2) and `pip install ".[gpu]"`.\n{get_gpu_errors()}'.strip()
        )


def get_platform() -> str:
    """Return this process's Keras backend and device type, such as "tensorflow on CPU"."""
    gpu_count = initialize_keras()
    import keras

    return f"{keras.backend.backend()} on {'GPU' if gpu_count else 'CPU'}"


def get_device_name() -> str:
    """Return this process's device and Keras backend, such as "CPU (TensorFlow)"."""
    import keras

    if keras.backend.backend() == "jax":
        import jax

        return f"{jax.devices()[0].device_kind} (Keras on JAX)"
    import tensorflow as tf

    devices = tf.config.get_visible_devices("GPU")
    details = (
        tf.config.experimental.get_device_details(devices[0]) if devices else {"device_name": "CPU"}
    )
    return f"{details.get('device_name', 'GPU')} (TensorFlow)"
