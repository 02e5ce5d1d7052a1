"""What a user sets on a Keras model is used or refused, never dropped."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops
from support import RATE, run_cli, simulate_vibration, split_run

from mdcnn_tf import InputError, models, protocols
from mdcnn_tf.experiments import data, embeddings, mdcnn_paper, runner
from mdcnn_tf.experiments.job import run_jobs
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.store import Store
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.domain_adaptation import Alignment, find_last_features
from mdcnn_tf.training.fit import accuracy, fit
from mdcnn_tf.training.recipes import Recipe

WINDOW = 64
RECIPE = Recipe(2, steps=3, batch_size=8)
RECORDINGS = [
    Recording(simulate_vibration(name), RATE, name, name) for name in ("normal", "inner", "outer")
]
SPLIT = protocols.strict(RECORDINGS, protocols.Sampling(WINDOW, 20), 0)


def create_network(*hidden_layers, cls=keras.Model, activation=None, dtype=None):
    x = signal = keras.Input((WINDOW, 1))
    for layer in [layers.Flatten(), layers.Dense(8, "tanh", dtype=dtype), *hidden_layers]:
        x = layer(x)
    return cls(signal, layers.Dense(3, activation, dtype=dtype)(x))


def build_model(builder):
    keras.utils.set_random_seed(0)
    return models.build(
        "mine", WINDOW, 3, architecture=models.Architecture("", lambda *_: builder())
    )


def find_changed_weights(model, alignment=None):
    before = [weight.numpy() for weight in model.trainable_weights]
    history = fit(model, SPLIT.train, RECIPE, alignment=alignment)
    after = model.trainable_weights
    return [not np.array_equal(*pair) for pair in zip(before, after, strict=True)], history


def compile_network(*arguments, activation=None, **options):
    network = create_network(activation=activation)
    network.compile(*arguments, **options)
    return network


@pytest.mark.parametrize(
    ("create_loss", "activation", "is_one_hot"),
    [
        (keras.losses.CategoricalFocalCrossentropy, "softmax", True),
        (lambda: keras.losses.SparseCategoricalCrossentropy(from_logits=True), None, False),
        (lambda: lambda y, scores: ops.sum(ops.square(y - scores), axis=1), None, True),
    ],
    ids=["focal", "sparse", "function"],
)
@pytest.mark.parametrize("loss_weight", [None, 3.0])
def test_a_compiled_optimizer_and_loss_are_used(create_loss, activation, is_one_hot, loss_weight):
    options = {"activation": activation, "loss_weights": loss_weight}
    model = build_model(
        lambda: compile_network(keras.optimizers.SGD(0.0), create_loss(), **options)
    )
    windows = SPLIT.train[:: len(SPLIT.train) // 8][:8]
    history = fit(model, windows, RECIPE)
    outputs = model.get_layer("network").custom_training.model(windows.samples()[..., None])
    labels = np.eye(3, dtype="f4")[windows.labels] if is_one_hot else windows.labels
    expected = (loss_weight or 1) * np.mean(create_loss()(labels, outputs))
    assert history["loss"] == pytest.approx([expected, expected], rel=1e-5)


class BiasOnly(keras.Model):
    def train_step(self, batch):
        _, labels = batch  # as in Keras's guide, which passes no sample weights
        self.trainable_weights[-1].assign_add(ops.mean(ops.one_hot(labels, 3), axis=0))
        return {"loss": 7.0}


class WeightPenalty(keras.Model):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return ops.sum(ops.square(self.trainable_weights[0]))


@pytest.mark.parametrize(
    ("cls", "expected"),
    [(BiasOnly, [False, False, False, True]), (WeightPenalty, [True, False, False, False])],
)
@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_an_overridden_training_method_is_used(cls, expected):
    model = build_model(lambda: create_network(cls=cls))
    assert find_changed_weights(model)[0] == expected
    with pytest.raises(InputError, match=r"replace the model's own (train_step|compute_loss)"):
        find_changed_weights(model, Alignment("mmd", SPLIT.test))


def test_a_compiled_optimizer_is_used_with_domain_adaptation():
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    model = build_model(lambda: compile_network(keras.optimizers.SGD(0.0), loss))
    assert not any(find_changed_weights(model, Alignment("mmd", SPLIT.test))[0])


def create_two_heads():
    signal = keras.Input((WINDOW, 1))
    heads = [layers.Softmax()(layers.Dense(3)(layers.Flatten()(signal))) for _ in range(2)]
    return keras.Model(signal, (heads[0] + heads[1]) / 2)


class ExamplePenalty(layers.Layer):
    def call(self, x):
        self.add_loss(ops.mean(ops.square(x), axis=1))
        return x


@pytest.mark.parametrize(
    "builder",
    [
        create_two_heads,
        lambda: create_network(ExamplePenalty()),
        lambda: create_network(dtype="float64"),
    ],
    ids=["two heads", "per-example add_loss", "float64"],
)
def test_every_weight_trains(builder):
    changed, history = find_changed_weights(build_model(builder))
    assert all(changed)
    assert np.isfinite(history["loss"]).all()


class Wrapper(keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = keras.Sequential([create_network()])

    def call(self, signal):
        return self.inner(2 * signal)


@pytest.mark.parametrize("builder", [Wrapper, lambda: keras.Sequential([create_network()])])
def test_the_hidden_features_of_a_nested_model_are_found(builder):
    model = build_model(builder)
    network = model.get_layer("network")
    assert find_last_features(network)[1].shape == (None, 8)
    (tensor,) = embeddings.Embedding()._select_tensors(network)[1].values()
    assert tensor.shape == (None, 8)
    assert all(find_changed_weights(model, Alignment("mmd", SPLIT.test))[0])


class Noise(layers.Layer):
    def __init__(self, sample):
        super().__init__()
        self.sample = sample

    def call(self, x, training=False):
        return x + self.sample(tf.shape(x)) if training else x


@pytest.mark.parametrize(
    ("create_layer", "expected_epochs"),
    [(lambda: Noise(tf.random.normal), [0, 0, 1]), (lambda: layers.GaussianNoise(1), [0, 1])],
    ids=["tf.random", "seeded layer"],
)
def test_an_interrupted_training_with_random_layers_ends_exactly(
    create_layer, expected_epochs, tmp_path
):
    epochs = []

    def train(checkpoint, interrupted_epoch=None):
        def begin_epoch(epoch, _):
            if epoch == interrupted_epoch:
                raise KeyboardInterrupt
            epochs.append(epoch)

        model = build_model(lambda: create_network(create_layer()))
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=begin_epoch)]
        return fit(model, SPLIT.train, RECIPE, callbacks=callbacks, checkpoint=checkpoint)

    expected = train(None)
    epochs.clear()
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "state.npz", interrupted_epoch=1)
    assert train(tmp_path / "state.npz") == expected
    assert epochs == expected_epochs


COMPILED_MODEL = """
import keras
def frozen(window, classes):
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(classes, "softmax")])
    model.compile(keras.optimizers.SGD(0.0), "categorical_focal_crossentropy")
    return model
"""


def test_a_table_names_custom_training_and_a_contradicting_option_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text(COMPILED_MODEL)
    arguments = ["paper", "table5", "--data", "simulated", "--quick", "--runs", 1, "--window", 64]
    arguments += [
        "--protocol",
        "strict",
        "--models",
        f"{tmp_path}/mine.py:frozen",
        "--out",
        tmp_path,
    ]
    with pytest.raises(SystemExit, match=r"--learning-rate does not apply.*its own optimizer"):
        run_cli(*arguments, "--learning-rate", 0.1)
    run_cli(*arguments)
    table = (tmp_path / "table5.md").read_text(encoding="utf-8")
    assert "frozen trained by its own optimizer, loss" in table


SUBCLASS_WITHOUT_CONFIG = """
import keras
class Net(keras.Model):
    def __init__(self, window, classes):
        super().__init__()
        self.body = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(classes)])
    def call(self, signal):
        return self.body(signal)
"""


def test_a_subclass_without_get_config_is_stored_and_its_weights_load(tmp_path):
    (tmp_path / "mine.py").write_text(SUBCLASS_WITHOUT_CONFIG)
    options = Options(data="simulated", runs=1, window=WINDOW, models=[f"{tmp_path}/mine.py:Net"])
    (run,) = mdcnn_paper.runs(options, conditions=("0",))
    (job,) = runner.create_jobs([replace(run, recipe=RECIPE)])
    ((record, model_bytes),) = run_jobs(
        [job], [data.load_run_recordings(run)], [tmp_path / "state.npz"]
    )
    run_store = Store(tmp_path)
    run_store.put(job, record, model_bytes)
    model = embeddings._load_model(
        job.run, run_store.get_record_path(job), class_count=12, channel_count=1
    )
    assert accuracy(model, split_run(run).test) == record["trials"][0]["accuracy"]
