"""MMD and DANN train a network to give the same distribution of features in two domains.

The first half of each batch is labelled windows of the source domain, such as one load or speed.
The second half is unlabelled windows of the target domain. The kernels and the schedule of the loss
weight are those of the UDTL benchmark (ZhaoZhibin/UDTL).
"""

from collections.abc import Callable
from dataclasses import dataclass

import keras
from keras import KerasTensor as Tensor
from keras import layers, ops

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import layer_graph

BANDWIDTHS = (0.25, 0.5, 1, 2, 4)  # times the mean squared distance between two windows' features
PREDICTION_BANDWIDTH = 1.68
DISCRIMINATOR_UNITS = 256
WARMUP_FRACTION = 0.2  # the initial fraction of the training steps, which has a loss weight of 0


class DomainLoss(layers.Layer):
    """Returns the class scores unchanged, and adds a loss for the difference between the domains.

    Args:
        step_count: The number of batches in the whole training.
    """

    def __init__(self, step_count: int) -> None:
        super().__init__()
        self.step_count = step_count
        self.step = self.add_weight((), "zeros", trainable=False)

    def call(self, scores: Tensor, features: Tensor, probabilities: Tensor) -> Tensor:
        # The weight is 0 while the features are still untrained. Then it rises towards 1.
        progress = ops.relu(self.step / self.step_count - WARMUP_FRACTION)
        loss_weight = ops.tanh(5 * progress / (1 - WARMUP_FRACTION))
        self.step.assign(self.step + 1)
        self.add_loss(self.compute_loss(features, probabilities, loss_weight))
        return scores

    def compute_output_shape(self, scores_shape: tuple) -> tuple:
        return scores_shape


class MMD(DomainLoss):
    """Joint MMD: penalises the maximum mean discrepancy of features and predictions together."""

    def compute_loss(self, features: Tensor, probabilities: Tensor, loss_weight: Tensor) -> Tensor:
        distances = _compute_squared_distances(features)
        distances /= ops.mean(distances) + 1e-6  # makes the loss invariant to the features' scale
        kernel_matrix = sum(ops.exp(-distances / bandwidth) for bandwidth in BANDWIDTHS)
        kernel_matrix *= ops.exp(-_compute_squared_distances(probabilities) / PREDICTION_BANDWIDTH)
        # A pair from one domain adds to the discrepancy, and a cross-domain pair subtracts.
        signs = 2 * _create_domain_labels(features) - 1
        return loss_weight * 4 * ops.mean(kernel_matrix * signs * ops.transpose(signs))


class DANN(DomainLoss):
    """Adds a discriminator, a small network that learns to predict the domain from the features.

    The main network receives the reversed gradient, so it learns to maximise that loss.
    """

    def __init__(self, step_count: int) -> None:
        super().__init__(step_count)
        hidden_layers = [layers.Dense(DISCRIMINATOR_UNITS, activation="relu") for _ in range(2)]
        self.discriminator = keras.Sequential([*hidden_layers, layers.Dense(1)])

    def build(self, scores_shape: tuple, features_shape: tuple) -> None:
        self.discriminator.build(features_shape)

    def compute_loss(self, features: Tensor, probabilities: Tensor, loss_weight: Tensor) -> Tensor:
        # This equals `features`, but its gradient is multiplied by -`loss_weight`.
        gradient_reversed = ops.stop_gradient((1 + loss_weight) * features) - loss_weight * features
        logits = self.discriminator(gradient_reversed)
        return ops.mean(
            ops.binary_crossentropy(_create_domain_labels(features), logits, from_logits=True)
        )


def _compute_squared_distances(rows: Tensor) -> Tensor:
    squared_norms = ops.sum(ops.square(rows), axis=1, keepdims=True)
    return ops.relu(
        squared_norms + ops.transpose(squared_norms) - 2 * ops.matmul(rows, ops.transpose(rows))
    )


def _create_domain_labels(batch: Tensor) -> Tensor:
    """Return a column with 0 for each source row of a batch, and 1 for each target row."""
    row_count = ops.shape(batch)[0]
    return ops.cast(ops.arange(row_count) >= row_count // 2, "float32")[:, None]


def find_last_features(network: keras.Model) -> tuple[keras.Model, Tensor]:
    """Return the network with nested models inlined, and the input of its output layer.

    Raises:
        InputError: If there is no trainable layer before the output layer, or it is inaccessible.
    """
    network, calls = layer_graph.inline_nested_models(network, training=True)
    trainable_calls = [call for call in calls if getattr(call.layer, "trainable_weights", None)]
    if trainable_calls and trainable_calls[-1].is_composite:
        raise InputError(
            f"its output layer is inside {trainable_calls[-1].layer.name}, whose `call` cannot be "
            "traced symbolically. Apply the output layer outside it."
        )
    if len(trainable_calls) < 2:
        raise InputError("it has no hidden layer before its output layer for the method to align")
    return network, trainable_calls[-1].input


@dataclass(frozen=True)
class Alignment:
    """Tells `fit` to adapt a model to the windows in `target`. Their labels are never read."""

    method: str  # "mmd" or "dann"
    target: Windows

    def add_domain_loss(
        self, network: keras.Model, loss: Callable, from_logits: bool, step_count: int
    ) -> tuple[keras.Model, Callable]:
        """Add the domain loss to a network.

        Args:
            network: A functional model that outputs class scores.
            loss: The classification loss.
            from_logits: Whether the scores are logits.
            step_count: The number of batches in the whole training.

        Returns:
            A model that shares the network's weights, and `loss` restricted to the source windows.

        Raises:
            InputError: If the network has no accessible hidden layer.
        """
        network, last_features = find_last_features(network)
        scores = network.output
        features = layers.Flatten(name="features_to_align")(last_features)
        domain_loss = {"mmd": MMD, "dann": DANN}[self.method](step_count)
        scores = domain_loss(scores, features, ops.softmax(scores) if from_logits else scores)

        def compute_source_loss(labels: Tensor, scores: Tensor) -> Tensor:
            source_count = ops.shape(scores)[0] // 2
            return loss(labels[:source_count], scores[:source_count])

        return keras.Model(network.input, scores), compute_source_loss
