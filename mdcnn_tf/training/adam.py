"""A faster Adam. It uses one TensorFlow operation per weight, and Keras's uses about fifteen."""

import keras
import tensorflow as tf


class FusedAdam(keras.optimizers.Optimizer):
    """Computes the same updates as `keras.optimizers.Adam` with its default settings."""

    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7

    def __init__(self, learning_rate: object = 0.001, **kwargs: object) -> None:
        super().__init__(learning_rate, **kwargs)

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        # `update_step` receives the TensorFlow variable, not the Keras variable that wraps it.
        self.moments = {
            id(variable.value): tuple(
                self.add_variable_from_reference(variable, name)
                for name in ("momentum", "velocity")
            )
            for variable in variables
        }

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        momentum, velocity = self.moments[id(variable)]
        step = tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.value.handle,
            v=velocity.value.handle,
            beta1_power=self.BETA_1**step,
            beta2_power=self.BETA_2**step,
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.BETA_1,
            beta2=self.BETA_2,
            epsilon=self.EPSILON,
            grad=tf.convert_to_tensor(gradient),
        )
