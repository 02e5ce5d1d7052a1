import pickle
import shutil

import keras
import numpy as np
import pytest
from support import RATE, ROOT, run_python, simulate_vibration

from mdcnn_tf import InputError, models, protocols
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.fit import accuracy, fit
from mdcnn_tf.training.recipes import MDCNN_PAPER, Recipe

USER_MODEL_SOURCE = """
import keras
from keras import layers

def create_hidden_layers():
    return [layers.Conv1D(8, 32, 16, activation="relu"), layers.GlobalMaxPooling1D()]

def logits(window, classes):
    x = signal = keras.Input((window, 1))
    for layer in [*create_hidden_layers(), layers.Dense(classes, name="probabilities")]:
        x = layer(x)
    return keras.Model(signal, x)

def softmax(window, classes):
    output_layer = layers.Dense(classes, activation="softmax", name="logits")
    return keras.Sequential([keras.Input((window, 1)), *create_hidden_layers(), output_layer])

def unbuilt(window, classes):
    output_layers = [layers.Dense(classes), layers.Activation("softmax")]
    return keras.Sequential([*create_hidden_layers(), *output_layers])

class Subclass(keras.Model):
    def __init__(self, window, classes):
        super().__init__()
        self.inner = logits(window, classes)

    def call(self, signal):
        return self.inner(signal)

def raises(window, classes):
    raise ValueError("my own mistake")

def wrong_input(window, classes):
    return keras.Sequential([keras.Input((100,)), layers.Dense(classes)])

def wrong_output(window, classes):
    return logits(window, 10)

def returns_none(window, classes):
    pass
"""


@pytest.fixture
def model_file(tmp_path):
    (path := tmp_path / "My Nets.py").write_text(USER_MODEL_SOURCE)
    return path


@pytest.mark.parametrize("builder", ["logits", "softmax", "unbuilt", "Subclass"])
def test_user_model_trains_and_has_exactly_one_softmax(model_file, builder):
    recordings = [
        Recording(simulate_vibration(label), RATE, label, label) for label in ("normal", "outer")
    ]
    split = protocols.strict(recordings, protocols.Sampling(512, 100), 0)
    keras.utils.set_random_seed(0)
    model = models.build(f"{model_file}:{builder}", 512, 2)
    fit(model, split.train, Recipe(2, steps=60, learning_rate=0.03))
    assert accuracy(model, split.test) > 0.9
    probabilities = model(split.test.samples()).numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert probabilities.max() > 0.9  # a second softmax would allow 0.73 at most


@pytest.mark.parametrize("builder", ["logits", "softmax"])
def test_saved_model_loads_without_its_source_file(model_file, builder, tmp_path):
    model = models.build(f"{model_file}:{builder}", 512, 3)
    samples = simulate_vibration("inner")[None, :512]
    model.save(tmp_path / "model.keras")
    model_file.unlink()
    loaded_model = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)
    np.testing.assert_array_equal(loaded_model(samples), model(samples))


@pytest.mark.parametrize(
    ("builder", "message"),
    [
        ("raises", r"built: ValueError: my own mistake \(My Nets.py, line \d+\)"),
        ("wrong_input", r"input of shape \(512, 1\), not \(100,\)"),
        ("wrong_output", r"of shape \(3,\), not \(10,\)"),
        ("returns_none", "returned NoneType"),
        ("absent", "no function named absent"),
    ],
)
def test_invalid_builder_raises_input_error_with_the_cause(model_file, builder, message):
    with pytest.raises(InputError, match=message):
        models.build(f"{model_file}:{builder}", 512, 3)


def test_import_error_names_the_file(model_file):
    model_file.write_text("def tiny(:")
    with pytest.raises(InputError, match=r"Nets.py: cannot be imported: SyntaxError"):
        models.build(f"{model_file}:tiny", 512, 3)


def test_invalid_option_is_not_reported_as_a_short_window():
    with pytest.raises(InputError, match="built: ValueError: Unknown wavelet"):
        models.build("mdcnn", 2048, 3, {"wavelet": "none"})


def test_architectures_return_their_window_length_and_recipe():
    robust = models.get_architecture("robust")
    paper = models.get_architecture("MDCNN")
    assert (robust.window_for(64_000), robust.get_recipe(16_384).batch_size) == (16_384, 16)
    assert (paper.window_for(64_000), paper.get_recipe(2048)) == (2048, MDCNN_PAPER)
    assert models.get_architecture("mdcnn+aug").get_recipe(2048).augment
    assert models.get_architecture("dcae").window_for(64_000) == 100


def test_listing_the_models_imports_no_keras_numpy_or_matplotlib():
    loaded_libraries = "{'keras', 'numpy', 'matplotlib'} & set(sys.modules)"
    program = (
        f"import sys; from mdcnn_tf import cli; cli.main(['models']); print({loaded_libraries})"
    )
    process = run_python("-c", program)
    assert "mlkdce-pbilstm" in process.stdout
    assert process.stdout.endswith("set()\n")


def test_built_in_models_have_distinct_summaries():
    summaries = [definition.summary for definition in models.MODELS.values()]
    assert len(set(summaries)) == len(summaries)


def test_architectures_are_picklable_and_equal_networks_have_equal_builders():
    registry = pickle.loads(pickle.dumps(models.MODELS))
    builders = [registry[name].network.load() for name in ("mkdce-b1", "mldce-m2")]
    assert repr(builders[0]) == repr(builders[1])
    assert builders[0].func.__module__ == "mdcnn_tf.models.mlkdce"


def test_a_new_file_in_the_models_directory_is_registered(tmp_path):
    package = shutil.copytree(ROOT / "mdcnn_tf", tmp_path / "mdcnn_tf")
    source = '"""A new model."""\n\ndef new_net(window, classes):\n    return window, classes\n'
    (package / "models/new_net.py").write_text(source)
    (package / "models/_private.py").touch()
    (package / "models/__init__.py").write_text("")  # the real one would import Keras
    program = """
import pickle
from mdcnn_tf.architectures import MODELS
definition = pickle.loads(pickle.dumps(MODELS["new-net"]))
print(len(MODELS), definition.summary, definition.network(512, 3))
"""
    process = run_python("-c", program, cwd=tmp_path)
    assert process.stdout == f"{len(models.MODELS) + 1} A new model. (512, 3)\n", process.stderr
