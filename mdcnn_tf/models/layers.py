"""Layers that several networks share, and faster versions of some Keras layers.

Each faster version has the same weights as the Keras layer that it replaces.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops

from mdcnn_tf import backend

MAX_FOLDED_CHANNELS = 8  # with more, a normal convolution is as fast


def classify(features: Tensor, classes: int) -> Tensor:
    """Add the linear output layer and a softmax to `features`, and return the probabilities."""
    logits = layers.Dense(classes, name="logits")(features)
    return layers.Softmax(name="probabilities")(logits)


def repeat_scalar(sizes: int | Sequence[int], count: int) -> Sequence[int]:
    """Return a sequence of layer sizes unchanged, or one size `count` times."""
    return (sizes,) * count if np.isscalar(sizes) else sizes  # type: ignore[return-value]


def _is_training_on_cpu(layer: layers.Layer, training: bool | None) -> bool:
    """Return whether the layer is training in float32 with TensorFlow on a CPU."""
    return bool(training) and layer.compute_dtype == "float32" and backend.is_tensorflow_on_cpu()


def _has_default_layout(convolution: layers.Layer) -> bool:
    return convolution.data_format == "channels_last" and set(convolution.dilation_rate) == {1}


@keras.saving.register_keras_serializable("mdcnn_tf")
class SignalConv1D(layers.Conv1D):
    """A Conv1D that trains faster on a CPU when the signal has few channels.

    It treats the samples of each stride as channels, which gives the same sums. This needs "valid"
    padding and a kernel size that is a multiple of the stride. Otherwise it is a normal Conv1D.
    """

    def call(self, inputs: Tensor) -> Tensor:
        (stride,) = self.strides
        (kernel_size,) = self.kernel_size
        is_foldable = self.padding == "valid" and kernel_size % stride == 0
        is_foldable &= inputs.shape[-1] <= MAX_FOLDED_CHANNELS and self.groups == 1
        if not (is_foldable and _has_default_layout(self) and inputs.shape[1]):
            return super().call(inputs)
        step_count = inputs.shape[1] // stride
        inputs = inputs[:, : step_count * stride]
        width = stride * inputs.shape[-1]
        kernel = ops.reshape(self.kernel, (-1, width, self.filters))
        if kernel_size == stride:
            sums = ops.matmul(ops.reshape(inputs, (-1, width)), kernel[0])
        else:
            sums = ops.conv(ops.reshape(inputs, (-1, step_count, width)), kernel)
        outputs = self.activation(ops.add(sums, self.bias) if self.use_bias else sums)
        return ops.reshape(outputs, (-1, step_count - kernel_size // stride + 1, self.filters))


@keras.saving.register_keras_serializable("mdcnn_tf")
class SmallImageConv2D(layers.Conv2D):
    """A Conv2D that trains faster when the image is only about as wide as the kernel.

    On such an image, most of the kernel lies over the padding. This layer treats the image's
    columns as channels, so a 1-D convolution gives the same sums. Otherwise it is a normal Conv2D.
    """

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        _, height, width, channels = inputs.shape
        kernel_height, kernel_width = self.kernel_size
        is_supported = self.strides == (1, 1) and self.padding == "same" and self.groups == 1
        is_supported &= _has_default_layout(self)
        is_narrow = height and width and width <= kernel_width + 1
        if not (is_supported and is_narrow and _is_training_on_cpu(self, training)):
            return super().call(inputs)
        # The index of the kernel column that connects each input column to each output column.
        taps = np.subtract.outer(range(width), range(width)) + (kernel_width - 1) // 2
        taps[(taps < 0) | (taps >= kernel_width)] = kernel_width  # the zero column that `pad` adds
        kernel = ops.pad(self.kernel, [(0, 0), (0, 1), (0, 0), (0, 0)])
        indices = np.arange(np.prod(kernel.shape[:3])).reshape(kernel.shape[:3])
        kernel = ops.take(
            ops.reshape(kernel, (-1, self.filters)), indices[:, taps].swapaxes(2, 3), 0
        )
        kernel = ops.reshape(kernel, (kernel_height, width * channels, width * self.filters))
        sums = ops.conv(ops.reshape(inputs, (-1, height, width * channels)), kernel, padding="same")
        sums = ops.reshape(sums, (-1, height, width, self.filters))
        return self.activation(ops.add(sums, self.bias) if self.use_bias else sums)


@keras.saving.register_keras_serializable("mdcnn_tf")
class FusedLSTM(layers.LSTM):
    """An LSTM that trains faster on a CPU, with one TensorFlow operation for the whole sequence.

    This needs the same settings that cuDNN needs on a GPU. Otherwise it is a normal LSTM.
    """

    def inner_loop(
        self, sequences: Tensor, initial_state: list, mask: Tensor | None, training: bool = False
    ) -> tuple:
        is_supported = self.activation is keras.activations.tanh and self.use_bias
        is_supported &= self.recurrent_activation is keras.activations.sigmoid
        is_supported &= mask is None and not (self.dropout or self.recurrent_dropout)
        if not (is_supported and _is_training_on_cpu(self, training)):
            return super().inner_loop(sequences, initial_state, mask, training)
        import tensorflow as tf

        def reorder_gates(weights: Tensor) -> Tensor:  # TensorFlow has the forget gate third
            input_gate, forget_gate, candidate, output_gate = tf.split(weights, 4, axis=-1)
            return tf.concat([input_gate, candidate, forget_gate, output_gate], axis=-1)

        time_major = tf.transpose(sequences, (1, 0, 2))
        no_peephole = tf.zeros(self.units)
        _, cell_states, *_, outputs = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.shape(time_major, tf.int64)[0],
            x=tf.reverse(time_major, [0]) if self.go_backwards else time_major,
            h_prev=initial_state[0],
            cs_prev=initial_state[1],
            w=reorder_gates(tf.concat([self.cell.kernel, self.cell.recurrent_kernel], axis=0)),
            b=reorder_gates(self.cell.bias),
            wci=no_peephole,
            wcf=no_peephole,
            wco=no_peephole,
            forget_bias=0,
            cell_clip=-1,  # no clipping
        )
        return outputs[-1], tf.transpose(outputs, (1, 0, 2)), [outputs[-1], cell_states[-1]]


@keras.saving.register_keras_serializable("mdcnn_tf")
class FusedBatchNormalization(layers.BatchNormalization):
    """A BatchNormalization that trains faster on a CPU, with one TensorFlow operation.

    It must normalise the last axis and have a scale and an offset. Otherwise it is the base layer.
    """

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        is_supported = self.axis in (-1, len(inputs.shape) - 1) and self.scale and self.center
        is_supported &= mask is None and not self.synchronized
        is_supported &= not getattr(self, "renorm", False)  # only recent versions of Keras have it
        if not (is_supported and self.trainable and _is_training_on_cpu(self, training)):
            return super().call(inputs, training, mask)
        import tensorflow as tf

        rows = ops.reshape(inputs, (-1, 1, 1, inputs.shape[-1]))
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            rows, self.gamma, self.beta, epsilon=self.epsilon
        )
        # TensorFlow returns the sample variance, but Keras stores the population variance.
        variance *= 1 - 1 / ops.cast(ops.shape(rows)[0], variance.dtype)
        for moving, current in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving + (1 - self.momentum) * current)
        return tf.reshape(outputs, tf.shape(inputs))


def create_batch_normalization(name: str | None = None) -> layers.Layer:
    """Return the batch-normalisation layer that our networks use."""
    # With Keras's default momentum of 0.99, the moving statistics lag by a whole short epoch.
    return FusedBatchNormalization(momentum=0.9, name=name)
