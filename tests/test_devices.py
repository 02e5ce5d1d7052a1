import os
from contextlib import closing
from unittest.mock import Mock

import pytest
import tensorflow as tf
from support import run_python

from mdcnn_tf import gpus
from mdcnn_tf.experiments import cluster, device_check, runner, workers
from mdcnn_tf.experiments.mdcnn_paper import runs
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.store import Store

needs_gpu = pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="needs a GPU")

SECOND_DEVICE_SCRIPT = """
from mdcnn_tf import backend
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
backend.initialize_keras(1)
from mdcnn_tf.experiments import data, execute, mdcnn_paper, options
run = mdcnn_paper.runs(options.Options(data="simulated", quick=True, models=["tcnn"]))[0]
with tf.device("CPU:1"):
    execution = execute.Execution(run, data.load_run_recordings(run))
    (record,) = execute.execute_stack([execution])
model = execution.model
history = record["history"]
print(model.weights[0].value.device[-5:], history["loss"][-1] < history["loss"][0])
"""


def test_dask_threads_on_one_host_get_distinct_indices():
    thread_counts = {"tcp://a:1": 2, "tcp://a:2": 1, "tcp://a:3": 1, "tcp://b:1": 1, "tcp://b:2": 1}
    assert [
        cluster.get_first_worker_index(address, thread_counts) for address in thread_counts
    ] == [0, 2, 3, 0, 1]


def test_training_works_on_a_device_other_than_the_pipelines():
    assert run_python("-c", SECOND_DEVICE_SCRIPT).stdout == "CPU:1 True\n"


@pytest.mark.parametrize(
    ("core_count", "memory_limits", "expected"),
    [(2, [], 2), (64, [], 64), (64, [None, None], 12), (2, [None], 2), (64, [1024], 1)],
)
def test_the_default_worker_count_follows_cores_and_gpus(
    monkeypatch, core_count, memory_limits, expected
):
    monkeypatch.setattr(workers.backend, "get_core_count", lambda: core_count)
    assert workers.get_default_worker_count([gpus.Gpu("0", mb) for mb in memory_limits]) == expected


def test_a_worker_sees_only_its_own_gpu():
    with closing(workers.Worker(workers.select_gpu([gpus.Gpu("4"), gpus.Gpu("7")], 3))) as worker:
        assert worker.call(os.getenv, "CUDA_VISIBLE_DEVICES") == "7"


@pytest.mark.parametrize(("thread_count", "expected"), [(12, None), (13, "tcp://a GPU 1")])
def test_dask_threads_beyond_the_limit_share_a_semaphore(thread_count, expected, monkeypatch):
    thread_counts = {"tcp://a:1": 1, "tcp://a:2": thread_count - 1, "tcp://b:1": 64}
    monkeypatch.setattr("distributed.get_worker", lambda: Mock(address="tcp://a:2"))
    monkeypatch.setattr("distributed.get_client", lambda: Mock(nthreads=lambda: thread_counts))
    monkeypatch.setattr(gpus, "list_gpus", lambda: [gpus.Gpu("0"), gpus.Gpu("1")])
    monkeypatch.setattr(cluster, "_thread_counter", iter([0]))
    assert cluster._assign_gpu.__wrapped__(0) == (gpus.Gpu("1"), expected)


@needs_gpu
def test_a_run_uses_the_gpu_and_records_it(tmp_path):
    (job,) = runner.train_missing_runs(
        runs(Options(data="simulated", quick=True))[:1], Store(tmp_path)
    )
    record = Store(tmp_path).get(job)
    assert not record["device"].startswith("CPU")
    assert record["trials"][0]["accuracy"] > 0.3


@needs_gpu
def test_gpu_and_cpu_agree():
    results = device_check.check_devices(gpus.list_gpus())
    assert len(results) > 2
    assert all(result.passed for result in results)
