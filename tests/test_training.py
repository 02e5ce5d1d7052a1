import keras
import numpy as np
import pytest
from support import RATE, simulate_vibration

from mdcnn_tf import models, protocols
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.adam import FusedAdam
from mdcnn_tf.training.callbacks import HistoryCallback
from mdcnn_tf.training.checkpoints import TrainingState
from mdcnn_tf.training.domain_adaptation import Alignment
from mdcnn_tf.training.fit import accuracy, fit, predict
from mdcnn_tf.training.recipes import Recipe, get_robust_window_length


def create_split(window_length):
    recordings = [
        Recording(simulate_vibration(label), RATE, label, label) for label in ("normal", "outer")
    ]
    return protocols.strict(recordings, protocols.Sampling(window_length, 100), 0)


def test_fused_adam_updates_equal_keras_adam():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((64, 5))
    targets = rng.standard_normal((64, 2))
    weights = []
    for optimizer in (FusedAdam(0.01), keras.optimizers.Adam(0.01)):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(2)])
        model.compile(optimizer, "mse")
        model.fit(inputs, targets, batch_size=8, epochs=3, shuffle=False, verbose=0)
        weights.append(model.get_weights()[0])
    np.testing.assert_allclose(*weights, atol=1e-5)


@pytest.mark.parametrize(
    ("scores", "expected_epochs", "expected_keras_epochs"),
    [
        ([0.9, 0.8, 1, 1, 0.99, 1, 1], (2, 2), (2, 5)),
        ([0.5, 0.9, 0.9, 0.7, 0.8, 1], (1, 4), (1, 4)),
    ],
)
def test_early_stopping_restores_the_same_weights_as_keras(
    scores, expected_epochs, expected_keras_epochs
):
    def get_best_and_last_epoch(callback):
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
        callback.set_model(model)
        model.stop_training = False
        callback.on_train_begin()
        for epoch, value in enumerate(scores):
            model.set_weights([np.full((1, 1), epoch)])
            callback.on_epoch_end(epoch, {"loss": 0, "validation": value})
            if model.stop_training:
                break
        callback.on_train_end()
        return model.get_weights()[0].item(), epoch

    assert get_best_and_last_epoch(HistoryCallback(TrainingState(), patience=3)) == expected_epochs
    settings = {"patience": 3, "mode": "max", "restore_best_weights": True}
    assert (
        get_best_and_last_epoch(keras.callbacks.EarlyStopping("validation", **settings))
        == expected_keras_epochs
    )


@pytest.mark.parametrize(
    ("name", "window", "recipe", "method"),
    [
        ("tcnn", 1024, Recipe(4, patience=9, learning_rate=1e-4), None),
        ("robust", 512, Recipe(3, steps=40, anneal=True, augment=True), None),
        ("dcae", 100, Recipe(3, steps=1, batch_size=2), None),
        ("wdcnn", 2048, Recipe(3, steps=10), "dann"),
    ],
)
def test_resumed_training_equals_uninterrupted_training(name, window, recipe, method, tmp_path):
    split = create_split(window)
    started_epochs = []

    def train_model(checkpoint=None, interrupt_epoch=None):
        def on_epoch_begin(epoch, _):
            if epoch == interrupt_epoch:
                raise KeyboardInterrupt
            started_epochs.append(epoch)

        keras.utils.set_random_seed(0)
        model = models.build(name, window, 2)
        watch = {"validation": split.validation} if recipe.patience else {}
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=on_epoch_begin)]
        alignment = method and Alignment(method, split.test)
        history = fit(model, split.train, recipe, 0, watch, callbacks, checkpoint, alignment)
        return history, model.get_weights()

    history, weights = train_model()
    expected_epochs = started_epochs.copy()
    started_epochs.clear()
    with pytest.raises(KeyboardInterrupt):
        train_model(tmp_path / "state.npz", interrupt_epoch=2)
    for _ in range(2 if recipe.patience else 1):  # the second time, nothing is left to train
        resumed_history, resumed_weights = train_model(tmp_path / "state.npz")
        assert started_epochs == expected_epochs
        assert resumed_history == history
        for pair in zip(resumed_weights, weights, strict=True):
            np.testing.assert_array_equal(*pair)


def test_fit_converges_and_restores_the_best_epoch():
    keras.utils.set_random_seed(0)
    split = create_split(1024)
    model = models.build("tcnn", 1024, 2)
    history = fit(
        model, split.train, Recipe(30, patience=5), watch={"validation": split.validation}
    )
    assert accuracy(model, split.validation) == max(history["validation"])
    assert accuracy(model, split.test) > 0.9
    expected = model(split.train.samples())
    np.testing.assert_allclose(predict(model, split.train), expected, atol=1e-5)


def test_dcae_pretraining_updates_the_encoder_before_supervised_training():
    model = models.build("dcae", 100, 2)
    code = model.get_layer("network").get_layer("code")
    kernels = [code.kernel.numpy()]
    callback = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: kernels.append(code.kernel.numpy())
    )
    fit(model, create_split(100).train, Recipe(1, steps=1, batch_size=4), callbacks=[callback])
    assert not np.array_equal(*kernels)


@pytest.mark.parametrize(
    ("rate", "min_recording_length", "window"),
    [(12_000, 1e6, 2048), (20_000, 1e6, 4096), (64_000, 1e6, 16_384), (64_000, 20_000, 4096)],
)
def test_robust_window_depends_on_sample_rate_and_recording_length(
    rate, min_recording_length, window
):
    assert get_robust_window_length(rate, min_recording_length) == window
