import os
import resource

import pytest
from support import run_python

from mdcnn_tf import backend
from mdcnn_tf.gpus import Gpu

# Two fake GPUs, whose settings go through TensorFlow's own checks.
TWO_GPU_PROGRAM = """
from unittest.mock import patch
from tensorflow.python.eager import context
gpus = [tf.config.PhysicalDevice(f"/physical_device:GPU:{{n}}", "GPU") for n in range(2)]
tf.config.list_physical_devices()
context.context()._physical_devices += gpus
context.context()._visible_device_list = list(context.context()._physical_devices)
context.context()._memory_growth_map = dict.fromkeys(gpus)
{settings}
with patch("tensorflow.config.list_logical_devices"):
    if {is_parent}:
        print(backend.reserve_gpus_for_workers(), end=" ")
    else:
        backend.initialize_keras({arguments})
print([gpu.name[-1] for gpu in tf.config.get_visible_devices("GPU")], end=" ")
print([tf.config.experimental.get_memory_growth(gpu) for gpu in gpus], end=" ")
print(tf.config.threading.get_inter_op_parallelism_threads(), flush=True)
"""
# Each program needs an uninitialised TensorFlow. Forks share one import.
FORKING_PROGRAM = """
import os, sys
from mdcnn_tf import backend
import keras, tensorflow as tf
for program in sys.argv[1:]:
    if not os.fork():
        exec(program)
        os._exit(0)
    os.wait()
"""
USER_SETTINGS = """
tf.config.threading.set_inter_op_parallelism_threads(5)
tf.config.set_visible_devices(gpus[1], "GPU")
tf.config.set_logical_device_configuration(gpus[1], [tf.config.LogicalDeviceConfiguration(1024)])
"""


def test_initialization_preserves_user_settings():
    cases = [  # the user's settings, a worker's arguments or None for the parent, and the output
        ("", "", "['0', '1'] [True, True] 2"),
        ("", "1, memory_limit_mb=512", "['0', '1'] [None, None] 1"),
        (USER_SETTINGS, "", "['1'] [None, None] 5"),
        ("", None, f"{[Gpu('4'), Gpu('7')]} ['0'] [True, None] 2"),
        (USER_SETTINGS, None, f"{[Gpu('7', 1024)]} ['1'] [None, None] 5"),
    ]
    programs = [
        TWO_GPU_PROGRAM.format(settings=settings, arguments=arguments, is_parent=arguments is None)
        for settings, arguments, _ in cases
    ]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "4,7"}
    process = run_python("-c", FORKING_PROGRAM, *programs, env=environment)
    assert process.stdout.splitlines() == [expected for *_, expected in cases], process.stderr


def test_log_filter_drops_only_native_logs_and_restores_stderr_across_threads():
    program = """
import os, time
from concurrent.futures import ThreadPoolExecutor
from mdcnn_tf.backend import filter_native_logs
def write_logs(number):
    time.sleep(0.01 * number)
    with filter_native_logs():
        os.write(2, b"I0000 00:00:1 port.cc:153] oneDNN is on\\nE0000 cuInit failed\\n")
        time.sleep(0.05)
list(ThreadPoolExecutor(3).map(write_logs, range(3)))
os.write(2, b"after\\n")
"""
    assert run_python("-c", program).stderr == 3 * "E0000 cuInit failed\n" + "after\n"


def test_unused_gpu_warning_includes_tensorflows_error(monkeypatch, caplog):
    if backend.initialize_keras(threads=1):
        pytest.skip("CUDA loads on this machine")
    monkeypatch.setattr(backend.shutil, "which", lambda program: program)
    backend.warn_about_unused_gpu()
    assert "NVIDIA driver" in caplog.text
    assert "cuda" in caplog.text.lower()


def test_table_escapes_characters_outside_the_terminal_encoding():
    program = "from mdcnn_tf.reporting.terminal import print_table\n"
    program += "print_table([['x'], ['内圈']], '正常')"
    process = run_python("-c", program, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert process.returncode == 0
    assert r"\u5185\u5708" in process.stdout


def test_failed_write_names_the_file_and_preserves_its_content(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    program = """
from pathlib import Path
from mdcnn_tf import errors, files
with errors.exit_on_input_error():
    files.write_text(Path("out.txt"), "x" * 5000)
"""
    process = run_python(
        "-Bc",
        program,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert process.stderr == "error: out.txt: cannot be written (File too large)\n"
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.txt", "old")]


@pytest.mark.parametrize("is_allowed", [False, True])
def test_bfloat16_is_enabled_only_if_allowed_and_only_inside_the_block(is_allowed, monkeypatch):
    import tensorflow as tf

    def is_bfloat16_enabled():
        options = tf.config.optimizer.get_experimental_options()
        return options.get("auto_mixed_precision_onednn_bfloat16", False)

    monkeypatch.setattr(backend, "has_fast_bfloat16", lambda: True)
    with backend.use_precision(is_allowed) as name:
        assert (name, is_bfloat16_enabled()) == (
            ("bfloat16", True) if is_allowed else ("float32", False)
        )
    assert not is_bfloat16_enabled()
