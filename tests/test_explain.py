import keras
import numpy as np
import pytest
from support import RATE, ROOT, simulate_vibration

import mdcnn_tf
from mdcnn_tf import InputError, models


def build_sequential(*layers):
    return keras.Sequential([keras.Input((64, 1)), *layers])


@pytest.mark.parametrize("activation", [None, "softmax"])
def test_saliency_of_a_saturated_linear_model_equals_its_weights(activation, tmp_path):
    model = build_sequential(keras.layers.Flatten(), keras.layers.Dense(3, activation))
    weights = np.zeros((64, 3))
    weights[[10, 20], 1] = 1, -0.5
    model.set_weights([weights, np.array([0, 40, 0])])  # its probability rounds to exactly 1
    model.save(tmp_path / "external.keras")
    explanation = mdcnn_tf.explain(
        tmp_path / "external.keras", simulate_vibration("outer"), rate=RATE
    )
    assert (explanation.label, explanation.image, explanation.spectra()) == ("class 1", None, None)
    np.testing.assert_allclose(explanation.saliency, np.abs(weights[:, 1]), atol=1e-5)


def test_filter_spectrum_peaks_at_its_frequency(tmp_path):
    convolution = keras.layers.Conv1D(2, 32, use_bias=False)
    model = build_sequential(convolution, keras.layers.GlobalMaxPooling1D())
    tones = np.sin(2 * np.pi * np.outer(np.arange(32) / RATE, [1500, 4000]))
    convolution.set_weights([tones[:, None]])
    explanation = mdcnn_tf.explain(
        model, simulate_vibration("outer"), rate=RATE, plot=tmp_path / "explanation.png"
    )
    frequencies, gains = explanation.spectra()
    assert frequencies[gains.argmax(axis=1)] == pytest.approx([1500, 4000], abs=30)
    assert (tmp_path / "explanation.png").is_file()


@pytest.mark.parametrize("name", ["mdcnn", "mlkdce-pbilstm", "robust", "wdcnn"])
def test_every_stored_model_can_be_explained(name, tmp_path):
    path = ROOT / f"tests/format1/{name}.keras"
    explanation = mdcnn_tf.explain(
        path, simulate_vibration("inner"), rate=RATE, plot=tmp_path / "explanation.png"
    )
    assert explanation.label in mdcnn_tf.open_model(path).card.classes
    assert (
        explanation.saliency.shape == explanation.window.shape and explanation.saliency.max() == 1
    )
    assert (explanation.image_saliency is not None) == (name in ("mlkdce-pbilstm", "robust"))
    assert (explanation.filters is None) == (name == "robust")


def test_the_filters_of_mdcnn_are_those_on_the_raw_signal():
    model = models.build("mdcnn", 2048, 3)
    kernel = model.get_layer("network").get_layer("time_conv1").get_weights()[0]
    explanation = mdcnn_tf.explain(model, simulate_vibration("inner"), rate=RATE)
    np.testing.assert_array_equal(explanation.filters, kernel[:, 0].T)


@pytest.mark.parametrize(
    ("model", "sample_count", "message"),
    [("format2/healthy", 50_000, "two or more classes"), ("format1/mdcnn", 100, "a window is")],
)
def test_unsupported_model_or_recording_is_rejected(model, sample_count, message):
    with pytest.raises(InputError, match=message):
        mdcnn_tf.explain(
            ROOT / f"tests/{model}.keras", simulate_vibration("inner")[:sample_count], rate=RATE
        )


def test_newer_format_is_rejected():
    model = mdcnn_tf.load_model(ROOT / "tests/format1/wdcnn.keras")
    model.get_layer("familiarity").card["format"] = 99
    with pytest.raises(InputError, match="format 99 by a newer"):
        mdcnn_tf.explain(model, simulate_vibration("inner"), rate=RATE)


class Gain(keras.layers.Layer):
    def call(self, inputs):
        return 2 * inputs


def square(inputs):
    return inputs * inputs


def build_with(layer):
    return build_sequential(layer, keras.layers.Flatten(), keras.layers.Dense(3))


@pytest.mark.parametrize("custom", [Gain, square])
def test_custom_code_is_named_and_runs_only_if_the_caller_passes_it(custom, tmp_path):
    model = build_with(Gain() if custom is Gain else keras.layers.Lambda(square))
    model.save(path := tmp_path / "model.keras")
    signal = simulate_vibration("inner")
    with pytest.raises(InputError, match=f"holds {custom.__name__}, whose code is not part of"):
        mdcnn_tf.explain(path, signal, rate=RATE)
    actual = mdcnn_tf.explain(path, signal, rate=RATE, custom_objects={custom.__name__: custom})
    np.testing.assert_allclose(actual.saliency, mdcnn_tf.explain(model, signal, rate=RATE).saliency)


def test_a_lambda_is_never_loaded_and_the_message_says_what_works(tmp_path):
    def build():
        return build_with(keras.layers.Lambda(lambda inputs: inputs * inputs))

    original = build()
    original.save(path := tmp_path / "model.keras")
    signal = simulate_vibration("inner")
    with pytest.raises(InputError, match=r"holds a Python lambda.*`load_weights`"):
        mdcnn_tf.explain(path, signal, rate=RATE)
    rebuilt = build()
    rebuilt.load_weights(path)
    actual, expected = (mdcnn_tf.explain(model, signal, rate=RATE) for model in (rebuilt, original))
    np.testing.assert_allclose(actual.saliency, expected.saliency)


def test_the_filters_inside_a_subclassed_model_are_found():
    class Network(keras.Model):
        def __init__(self):
            super().__init__()
            self.convolution = keras.layers.Conv1D(3, 16)

        def call(self, inputs):
            return keras.ops.max(self.convolution(inputs), axis=1)

    explanation = mdcnn_tf.explain(
        build_sequential(Network()), simulate_vibration("inner"), rate=RATE
    )
    assert explanation.filters.shape == (3, 16)
