"""Feedback on the labs' exercises. A check says what is wrong, and never stops the notebook."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np


@contextmanager
def check(exercise: int, function: Callable) -> Iterator[Callable]:
    """Run a block of assertions on a student's function, and print the outcome.

    Args:
        exercise: The exercise's number.
        function: The student's function.

    Yields:
        A wrapper of `function` that also asserts that the result is not `None`.
    """

    def call_function(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        assert result is not None, f"{function.__name__} returned None. Is `return` missing?"
        return result

    try:
        yield call_function
    except NotImplementedError:
        feedback = "not yet. Fill in YOUR CODE HERE, then run both cells again."
    except AssertionError as hint:
        feedback = f"not yet. {hint}"
    except Exception as error:
        feedback = f"not yet. {_describe_error(error, function)}"
    else:
        feedback = "right."
    print(f"Exercise {exercise}: {feedback}")


def _describe_error(error: Exception, function: Callable) -> str:
    """Say whether the student's code raised `error`, or returned a result of the wrong type."""
    error_message = f"{type(error).__name__}: {error}"
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.name == function.__name__:
            return f"This line of yours failed: {frame.line}\n{error_message}"
    return f"Your result is not what was asked for: {inspect.getdoc(function)}\n{error_message}"


def assert_same(actual: keras.Model, reference: keras.Model, batch: Any) -> None:
    """Copy the weights of `reference` into `actual` by layer name, and compare the outputs.

    Args:
        actual: The student's model. Its weights are overwritten.
        reference: The model that it should be equivalent to.
        batch: An input for both models.

    Raises:
        AssertionError: If the layers, the weight shapes or the outputs differ.
    """
    assert actual.output_shape == reference.output_shape, (
        f"The output's shape should be {reference.output_shape}, not {actual.output_shape}."
    )
    actual_layers = {layer.name: layer for layer in actual.layers}
    for layer in (layer for layer in reference.layers if layer.weights):
        assert layer.name in actual_layers, f"No layer is named {layer.name!r}."
        expected_shapes = [weight.shape for weight in layer.get_weights()]
        actual_shapes = [weight.shape for weight in actual_layers[layer.name].get_weights()]
        assert actual_shapes == expected_shapes, (
            f"{layer.name} should have weights {expected_shapes}, not {actual_shapes}."
        )
        actual_layers[layer.name].set_weights(layer.get_weights())
    assert actual.count_params() == reference.count_params(), (
        "You have an extra layer with weights."
    )
    assert np.allclose(actual(batch), reference(batch), rtol=1e-3, atol=1e-5), (
        "The weights fit, but the output differs. Check activations, pooling and their order."
    )
