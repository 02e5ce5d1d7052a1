"""Checks of GPU support that need no GPU."""

from unittest.mock import Mock

import keras
import pytest
import tensorflow as tf
from support import RATE, run_cli
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from mdcnn_tf import models
from mdcnn_tf.experiments import device_check
from mdcnn_tf.gpus import Gpu
from mdcnn_tf.training.adam import FusedAdam

pytestmark = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="needs the CUDA build")

# The runtime inlines or lowers these, so they need no kernel of their own.
CONTROL_FLOW = {"While", "StatelessWhile", "If", "StatelessIf", "Placeholder"}
CONTROL_FLOW |= {"PartitionedCall", "StatefulPartitionedCall"}


def find_ops_without_gpu_kernel(function):
    def has_gpu_kernel(node):
        return any(
            kernel.device_type in ("GPU", "DEFAULT")
            and all(
                node.attr[constraint.name].type in constraint.allowed_values.list.type
                for constraint in kernel.constraint
                if constraint.name in node.attr
            )
            for kernel in get_registered_kernels_for_op(node.op).kernel
        )

    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for nested in graph.library.function for node in nested.node_def)]
    return {node.op for node in nodes if node.op not in CONTROL_FLOW and not has_gpu_kernel(node)}


def test_cpu_only_operation_is_detected():
    assert find_ops_without_gpu_kernel(
        tf.function(lambda x: tf.cumsum(x)).get_concrete_function(tf.TensorSpec([3], tf.uint8))
    ) == {"Cumsum"}


# An ablation has a subset of its full model's layers.
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in models.MODELS
        if "ablation" not in models.MODELS[name].summary and not models.MODELS[name].is_estimator
    ],
)
def test_every_operation_of_a_training_step_has_a_gpu_kernel(name, monkeypatch):
    model = models.build(name, window := models.MODELS[name].window_for(RATE), 3)
    optimizer = FusedAdam()
    optimizer.build(model.trainable_variables)

    @tf.function
    def train_step(windows, labels):
        with tf.GradientTape() as tape:
            loss = keras.losses.sparse_categorical_crossentropy(
                labels, model(windows, training=True)
            )
        optimizer.apply(tape.gradient(loss, model.trainable_variables))

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda device_type: ["a GPU"])
    traced = train_step.get_concrete_function(
        tf.TensorSpec([32, window]), tf.TensorSpec([32], tf.int32)
    )
    assert find_ops_without_gpu_kernel(traced) == set()


def test_check_compares_a_gpu_with_a_worker_that_sees_none(monkeypatch, capsys):
    calls = []

    def create_worker(gpu=None):
        def call(function, *args):
            calls.append((gpu, function.__name__))
            return function(*args)

        return Mock(call=call)

    monkeypatch.setattr(device_check, "STEPS_PER_EPOCH", {"mdcnn": 10})
    monkeypatch.setattr(device_check, "Worker", create_worker)
    monkeypatch.setattr("mdcnn_tf.backend.reserve_gpus_for_workers", lambda: [Gpu("3")])
    run_cli("check")
    output = capsys.readouterr().out
    assert f"keras {keras.__version__}" in output and "gpu:3" in output
    assert calls[1:] == [(Gpu("3"), "_train_briefly"), (None, "_predict_with_weights")]
    monkeypatch.setattr(device_check, "predict", lambda *_: 0)
    with pytest.raises(SystemExit, match="mdcnn on gpu:3"):
        run_cli("check")
