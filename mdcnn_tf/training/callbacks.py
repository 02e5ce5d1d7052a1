"""The callback that ends each epoch."""

from pathlib import Path

import keras
import numpy as np

from mdcnn_tf.training.checkpoints import TrainingState, save_state


class HistoryCallback(keras.callbacks.Callback):
    """Records the history, applies early stopping, and saves a checkpoint after each epoch.

    Args:
        state: The state to continue from. It is updated in place.
        patience: If given, training stops after this many epochs with no better validation
            accuracy, and the model ends with the weights of its best epoch.
        checkpoint: The file that receives the state, if any.
    """

    def __init__(
        self, state: TrainingState, patience: int | None = None, checkpoint: Path | None = None
    ) -> None:
        super().__init__()
        self.state = state
        self.patience = patience
        self.checkpoint = checkpoint

    def should_stop(self) -> bool:
        """Return whether validation accuracy has reached 100% or has stopped improving.

        No later epoch could exceed 100%, so stopping there does not change the final weights.
        """
        if not (self.patience and self.state.epoch_count):
            return False
        scores = self.state.history["validation"]
        return max(scores) == 1 or len(scores) - 1 - int(np.argmax(scores)) >= self.patience

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        self.model.stop_training = self.should_stop()

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        for name, value in logs.items():
            self.state.history.setdefault(name, []).append(float(value))
        if self.patience and np.argmax(self.state.history["validation"]) == epoch:
            self.state.best_weights = self.model.get_weights()
        if self.should_stop():
            self.model.stop_training = True
        if self.checkpoint:
            save_state(self.checkpoint, self.state, self.model)

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        if self.state.best_weights:
            self.model.set_weights(self.state.best_weights)
