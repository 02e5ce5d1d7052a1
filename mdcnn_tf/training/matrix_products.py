"""Convolution, pooling and LSTM, written as matrix products and elementwise operations.

XLA compiles these far better than the built-in operations, and `jax.vmap` turns a stack of matrix
products into one batched product. Each layer here wraps a Keras layer and uses its weights.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops


class _Replacement(layers.Wrapper):
    """Computes the output of the wrapped layer in another way."""

    def __init__(self, layer: layers.Layer) -> None:
        super().__init__(layer, dtype=layer.dtype_policy)

    def compute_output_spec(self, inputs: Tensor) -> Tensor:
        return self.layer.compute_output_spec(inputs)

    def _add_bias_and_activate(self, sums: Tensor) -> Tensor:
        layer = self.layer
        return layer.activation(ops.add(sums, layer.bias) if layer.use_bias else sums)


class ProductConvolution(_Replacement):
    """Replaces a Conv1D or a Conv2D."""

    def call(self, inputs: Tensor) -> Tensor:
        layer = self.layer
        spans = (np.subtract(layer.kernel_size, 1) * layer.dilation_rate + 1).tolist()
        padded = _pad(inputs, spans, layer.strides, layer.padding)
        sums = _convolve(padded, layer.kernel, layer.strides, layer.dilation_rate)
        return self._add_bias_and_activate(sums)


class ProductTransposedConvolution(_Replacement):
    """Replaces a Conv2DTranspose with "valid" padding.

    Each phase of the stride is an ordinary convolution, and the phases are then interleaved.
    """

    def call(self, inputs: Tensor) -> Tensor:
        *kernel_size, filter_count, channel_count = self.layer.kernel.shape
        strides = self.layer.strides
        tap_counts = [math.ceil(size / s) for size, s in zip(kernel_size, strides, strict=True)]
        zero_counts = np.multiply(tap_counts, strides) - kernel_size
        kernel = ops.pad(self.layer.kernel, [(0, int(n)) for n in (*zero_counts, 0, 0)])
        shape = (tap_counts[0], strides[0], tap_counts[1], strides[1], filter_count, channel_count)
        kernel = ops.transpose(ops.reshape(kernel, shape)[::-1, :, ::-1], (0, 2, 5, 1, 3, 4))
        padded = ops.pad(inputs, [(0, 0), *((n - 1, n - 1) for n in tap_counts), (0, 0)])
        phases = _convolve(padded, ops.reshape(kernel, (*tap_counts, channel_count, -1)))
        _, height, width, _ = phases.shape
        phases = ops.reshape(phases, (-1, height, width, strides[0], strides[1] * filter_count))
        output_shape = (-1, height * strides[0], width * strides[1], filter_count)
        sums = ops.reshape(ops.swapaxes(phases, 2, 3), output_shape)
        _, height, width, _ = self.layer.compute_output_shape(inputs.shape)
        return self._add_bias_and_activate(sums[:, :height, :width])


class ElementwiseMaxPooling(_Replacement):
    """Replaces a MaxPooling1D or a MaxPooling2D whose stride equals its size."""

    def call(self, inputs: Tensor) -> Tensor:
        sizes = self.layer.pool_size
        x = _pad(inputs, sizes, sizes, self.layer.padding, -np.inf)
        for axis, size in reversed(list(enumerate(sizes, start=1))):
            count = x.shape[axis] // size
            shape = (-1, *x.shape[1:axis], count, size, *x.shape[axis + 1 :])
            groups = ops.reshape(_slice(x, axis, 0, count * size), shape)
            x, *candidates = ops.split(groups, size, axis + 1)
            for candidate in candidates:
                # Unlike `maximum`, this gives a tie's whole gradient to the first, as pooling does.
                x = ops.where(candidate > x, candidate, x)
            x = ops.squeeze(x, axis + 1)
        return x


class UnrolledLSTM(_Replacement):
    """Replaces an LSTM or a Bidirectional LSTM. The two directions share each matrix product."""

    def call(self, sequences: Tensor) -> Tensor:
        lstms = list_directions(self.layer)
        cell = lstms[0].cell
        kernel, recurrent_kernel, bias = (
            ops.concatenate([getattr(lstm.cell, name)[None] for lstm in lstms])
            for name in ("kernel", "recurrent_kernel", "bias")
        )
        inputs = ops.stack([sequences[:, ::-1] if x.go_backwards else sequences for x in lstms])
        # The axes are direction, time, batch, and input or gate.
        projections = ops.einsum("dbti,dig->dtbg", inputs, kernel) + bias[:, None, None]
        outputs: list[Tensor] = []
        cell_state = 0.0
        for projection in ops.split(projections, sequences.shape[1], axis=1):
            gates = projection[:, 0]
            if outputs:
                gates += ops.matmul(outputs[-1], recurrent_kernel)
            input_gate, forget_gate, candidate, output_gate = ops.split(gates, 4, axis=-1)
            cell_state *= cell.recurrent_activation(forget_gate)
            cell_state += cell.recurrent_activation(input_gate) * cell.activation(candidate)
            outputs.append(cell.recurrent_activation(output_gate) * cell.activation(cell_state))
        if not self.layer.return_sequences:
            return ops.concatenate(ops.unstack(outputs[-1]), axis=-1)
        forward, *backward = ops.unstack(ops.stack(outputs, axis=2))
        return ops.concatenate([forward, *(x[:, ::-1] for x in backward)], axis=-1)


def list_directions(layer: layers.Layer) -> list[layers.Layer]:
    """Return the two recurrent layers inside a Bidirectional, or else `layer` alone."""
    is_bidirectional = isinstance(layer, layers.Bidirectional)
    return [layer.forward_layer, layer.backward_layer] if is_bidirectional else [layer]


def _convolve(
    x: Tensor, kernel: Tensor, strides: Sequence[int] = (1, 1), dilations: Sequence[int] = (1, 1)
) -> Tensor:
    """Return the "valid" convolution of a batch of signals or images."""
    *kernel_size, channel_count, filter_count = kernel.shape
    # Along the last axis, the samples of one stride become channels. Fewer slices are then needed.
    axis, stride = len(kernel_size), strides[-1]
    output_count = (x.shape[axis] - (kernel_size[-1] - 1) * dilations[-1] - 1) // stride + 1
    tap_count = math.ceil(kernel_size[-1] / stride)
    if stride > 1:
        length = (output_count + tap_count - 1) * stride
        x = _pad_axis(_slice(x, axis, 0, length), axis, 0, length - x.shape[axis])
        x = ops.reshape(x, (-1, *x.shape[1:axis], length // stride, stride * channel_count))
    x = ops.concatenate(_shift(x, axis, tap_count, 1, dilations[-1]), axis=-1)
    x = x[..., : kernel_size[-1] * channel_count]
    if axis == 1:
        return _multiply(x, ops.reshape(kernel, (-1, filter_count)))

    shift_arguments = (1, kernel_size[0], strides[0], dilations[0])
    if strides[0] > 1 or x.shape[-1] <= filter_count:
        patches = ops.concatenate(_shift(x, *shift_arguments), axis=-1)
        return _multiply(patches, ops.reshape(kernel, (-1, filter_count)))
    # With many channels, it takes less memory to multiply first, and then to shift and add.
    kernel = ops.reshape(ops.moveaxis(kernel, 0, 2), (x.shape[-1], -1))
    products = ops.split(_multiply(x, kernel), kernel_size[0], axis=-1)
    height = x.shape[1] - (kernel_size[0] - 1) * dilations[0]
    return sum(
        _slice(product, 1, row * dilations[0], row * dilations[0] + height)
        for row, product in enumerate(products)
    )


def _multiply(x: Tensor, matrix: Tensor) -> Tensor:
    product = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), matrix)
    return ops.reshape(product, (-1, *x.shape[1:-1], matrix.shape[1]))


def _shift(x: Tensor, axis: int, tap_count: int, stride: int, dilation: int) -> list[Tensor]:
    """Return, for each tap of a kernel, the values that it meets along `axis`."""
    extent = x.shape[axis] - (tap_count - 1) * dilation
    starts = range(0, tap_count * dilation, dilation)
    return [_slice(x, axis, start, start + extent, stride) for start in starts]


def _slice(x: Tensor, axis: int, *bounds: int) -> Tensor:
    return x[(slice(None),) * axis + (slice(*bounds),)]


def _pad(
    x: Tensor, spans: Sequence[int], strides: Sequence[int], padding: str, value: float = 0
) -> Tensor:
    """Apply a Keras layer's `padding`, for a kernel that covers `spans` values along each axis."""
    for axis, (span, stride) in enumerate(zip(spans, strides, strict=True), start=1):
        if padding == "same":
            count = (math.ceil(x.shape[axis] / stride) - 1) * stride + span - x.shape[axis]
            x = _pad_axis(x, axis, count // 2, count - count // 2, value)
        elif padding == "causal":
            x = _pad_axis(x, axis, span - 1, 0)
    return x


def _pad_axis(x: Tensor, axis: int, before: int, after: int, value: Any = 0) -> Tensor:
    if before + after <= 0:
        return x
    widths = [(before, after) if index == axis else (0, 0) for index in range(len(x.shape))]
    return ops.pad(x, widths, constant_values=value)
