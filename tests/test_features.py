import zipfile
from dataclasses import replace

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from support import ROOT, create_noise_recording

import mdcnn_tf
from mdcnn_tf.features import make_dataset, pipeline
from mdcnn_tf.features.dwt import DWT
from mdcnn_tf.features.inputs import build_two_resolution_features, multi_domain, scalogram_image
from mdcnn_tf.features.scalogram import Scalogram, _compute_filters
from mdcnn_tf.features.spectrogram import FLOOR, LogSpectrogram
from mdcnn_tf.features.statistics import Statistics, UnitRange
from mdcnn_tf.signals.windows import cut, whole
from mdcnn_tf.training.layer_graph import list_layers


def create_samples(length, window_count=3):
    return np.random.default_rng(length).standard_normal((window_count, length), np.float32)


@pytest.mark.filterwarnings("ignore:Level value")
@given(st.integers(2, 700), st.sampled_from(pywt.wavelist(kind="discrete")), st.integers(1, 4))
def test_dwt_equals_pywavelets(length, wavelet, level):
    samples = create_samples(length)
    expected = pywt.wavedec(samples.astype(float), wavelet, level=level)
    for actual, expected_band in zip(DWT(wavelet, level)(samples), expected, strict=True):
        np.testing.assert_allclose(actual[..., 0], expected_band, atol=2e-5)


@given(st.integers(8, 3000), st.floats(1e-6, 1e4))
def test_statistics_equal_scipy(length, gain):
    samples = gain * (create_samples(length) ** 3 + 2)
    samples_64 = samples.astype(float)
    expected = [samples_64.mean(1), samples_64.max(1), samples_64.min(1), samples_64.std(1)]
    expected += [stats.skew(samples_64, 1), stats.kurtosis(samples_64, 1, fisher=False)]
    units = np.array([gain] * 4 + [1, 1])
    np.testing.assert_allclose(
        Statistics()(samples) / units, np.transpose(expected) / units, rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("level", [0.0, 0.1, -1234.567])
def test_a_constant_window_gives_no_nan(level):
    constant = np.full((1, 2048), level, np.float32)
    np.testing.assert_array_equal(Statistics()(constant)[0], np.float32([level] * 3 + [0] * 3))
    assert np.isfinite(scalogram_image(100)(constant[:, :100])).all()
    assert all(
        np.isfinite(output).all()
        for output in build_two_resolution_features(2048)(constant).values()
    )


@pytest.mark.parametrize("wavelet", ["mexh", "morl", "cmor1.5-1.0"])
@pytest.mark.parametrize("length", [100, 137, 300, 1000])
@pytest.mark.parametrize("axis", ["frequency", "scale"])
def test_scalogram_equals_pywavelets(wavelet, length, axis):
    samples = create_samples(length, window_count=2)
    frequencies = np.linspace(0.005, 0.5, 100)  # in cycles per sample
    scales = np.arange(1, 101)
    if axis == "frequency":
        scales = pywt.central_frequency(wavelet) / frequencies
    expected, _ = pywt.cwt(samples.astype(float), scales, wavelet, precision=12)
    expected = np.abs(expected) if np.iscomplexobj(expected) else expected
    expected = expected.transpose(1, 2, 0)[:, :: length // 100][:, :100]
    np.testing.assert_allclose(Scalogram(wavelet, axis=axis)(samples), expected, atol=1e-5)


def test_scalogram_defaults_equal_those_of_the_models():
    samples = create_samples(100)
    image = scalogram_image(100)(samples)[..., 0]
    np.testing.assert_array_equal(UnitRange()(Scalogram()(samples)), image)


@pytest.mark.parametrize("axis", ["frequency", "scale"])
def test_scalogram_config_preserves_the_axis(axis):
    assert Scalogram.from_config(Scalogram(axis=axis).get_config()).axis == axis


def test_format_1_scalogram_loads_with_the_scale_axis():
    with zipfile.ZipFile(path := ROOT / "tests/format1/mlkdce-pbilstm.keras") as archive:
        assert b'"wavelet": "mexh", "size": 100}' in archive.read("config.json")  # and no axis
    layers = list_layers(mdcnn_tf.load_model(path))
    (layer,) = (layer for layer in layers if isinstance(layer, Scalogram))
    samples = create_samples(100)
    expected, _ = pywt.cwt(samples.astype(float), np.arange(1, 101), "mexh", precision=12)
    np.testing.assert_allclose(layer(samples), expected.transpose(1, 2, 0), atol=1e-5)


def test_unknown_scalogram_axis_raises_value_error():
    with pytest.raises(ValueError, match=r"expected axis=.* got 'time'"):
        Scalogram(axis="time")(create_samples(100))


def test_every_image_is_rescaled_to_the_unit_range():
    images = scalogram_image(100)(create_samples(100) * np.float32([[1], [10], [100]])).numpy()
    np.testing.assert_allclose(images.min((1, 2, 3)), -1, atol=1e-6)
    np.testing.assert_allclose(images.max((1, 2, 3)), 1, atol=1e-6)


def test_spectrogram_equals_scipy():
    samples = create_samples(1024)
    options = {"detrend": False, "return_onesided": False}
    power = signal.spectrogram(samples, 1, "hann", 64, 48, **options)[2][:, 1:33]
    expected = np.log(power.transpose(0, 2, 1) + FLOOR)
    np.testing.assert_allclose(LogSpectrogram(64, 16, 1)(samples), expected, atol=1e-3)


@pytest.mark.parametrize("length", [512, 2048, 2300, 16_384])
def test_pooled_long_spectrogram_equals_scipy_welch(length):
    samples = 3 * create_samples(length) + np.sin(np.arange(length, dtype=np.float32)) + 2
    z_scores = stats.zscore(samples.astype(float), axis=1)
    _, power = signal.welch(z_scores, 1, "hann", 512, 256, detrend=False, return_onesided=False)
    expected = np.log(power[:, 1:257] + FLOOR)
    np.testing.assert_allclose(
        build_two_resolution_features(length)(samples)["spectrum"], expected, atol=1e-3
    )


@pytest.mark.parametrize("max_cache_bytes", [0, 10**8], ids=["streamed", "cached"])
def test_make_dataset_yields_every_window_once_in_each_epoch(max_cache_bytes, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_CACHE_BYTES", max_cache_bytes)
    labeled = cut(whole([create_noise_recording(5000)]), 256, 70, ["a"])
    labeled = replace(labeled, labels=np.arange(70))
    features = multi_domain(256)
    expected = features(labeled.samples())

    def read_epoch(dataset):
        for inputs, labels in dataset:
            for name, values in inputs.items():
                np.testing.assert_allclose(values, np.array(expected[name])[labels], atol=1e-5)
            yield from labels.numpy().tolist()

    ordered = list(read_epoch(make_dataset(labeled, features, shuffle=False)))
    shuffled = make_dataset(labeled, features)
    first_epoch, second_epoch = (list(read_epoch(shuffled)) for _ in range(2))
    assert len(shuffled) == 3
    assert ordered == sorted(first_epoch) == sorted(second_epoch) == list(range(70))
    assert ordered != first_epoch != second_epoch


def test_scalogram_is_independent_of_pywavelets_default_precision(monkeypatch):
    expected = _compute_filters.__wrapped__("morl", 100, "frequency", 100)
    monkeypatch.setitem(pywt.cwt.__kwdefaults__, "precision", 10)
    np.testing.assert_array_equal(
        _compute_filters.__wrapped__("morl", 100, "frequency", 100), expected
    )


@pytest.mark.parametrize("frequency_index", [20, 50, 80])
def test_the_scalogram_image_has_an_even_frequency_axis(frequency_index):
    tone = np.sin(np.pi * frequency_index / 100 * np.arange(100, dtype=np.float32))
    image = scalogram_image(100)(tone[None]).numpy()[0, ..., 0]
    assert image.std(axis=0).argmax() + 1 == pytest.approx(frequency_index, rel=0.08)
