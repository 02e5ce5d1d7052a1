"""The classical baselines, and a user's scikit-learn estimator."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier
from support import RATE, simulate_vibration

from mdcnn_tf import InputError, models
from mdcnn_tf.experiments.execute_estimator import execute_estimator_run, validate_estimator_run
from mdcnn_tf.experiments.run import Run, Trial
from mdcnn_tf.features.handcrafted import compute_handcrafted_features
from mdcnn_tf.features.inputs import multi_domain
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training import estimators
from mdcnn_tf.training.recipes import MDCNN_PAPER, ROBUST

RUN = Run("svm", "", "", ("0",), "strict", Sampling(1024, 30), MDCNN_PAPER, seed=0)


def create_recordings(gain=1.0, has_noise_channel=False):
    recordings = []
    for label in ("normal", "inner", "outer"):
        signal = np.float32(gain) * simulate_vibration(label)
        channels = {}
        if has_noise_channel:
            noise = np.random.default_rng(len(recordings)).standard_normal(len(signal), np.float32)
            signal = np.column_stack([noise, signal])
            channels = {"channels": ("noise", "vibration")}
        recordings.append(Recording(signal, RATE, label, label, "0", **channels))
    return {"0": recordings}


def test_features_equal_scipys_statistics_and_find_a_tones_band():
    rng = np.random.default_rng(0)
    signals = rng.gamma(2, size=(4, 1024)) + 9 * np.sin(2 * np.pi * 88 * np.arange(1024) / 1024)
    features = compute_handcrafted_features(signals)
    expected = [signals.std(1), stats.skew(signals, 1), stats.kurtosis(signals, 1, fisher=False)]
    np.testing.assert_allclose(features[:, [1, 4, 5]].T, expected)
    assert features[:, 10:].argmax(axis=1).tolist() == [88 // 16] * 4
    two_channels = compute_handcrafted_features(signals.reshape(2, -1), channels=2)
    np.testing.assert_array_equal(two_channels, features.reshape(2, -1))
    assert np.isfinite(compute_handcrafted_features(np.zeros((1, 100)))).all()


@pytest.mark.parametrize("name", ["random-forest", "svm"])
@pytest.mark.parametrize("variation", [{"gain": 1e-9}, {"has_noise_channel": True}])
def test_baselines_learn_in_any_unit_and_from_any_channel(name, variation):
    run = replace(RUN, model=name, trials=(Trial(), Trial(snr_db=-30)))
    record = execute_estimator_run(run, create_recordings(**variation))
    clean, noisy = record["trials"]
    assert min(clean["accuracy"], record["validation"]["accuracy"]) > 0.85
    assert noisy["accuracy"] < 0.7
    assert np.sum(clean["confusion"], axis=1).tolist() == [6, 6, 6]


def test_the_seed_sets_only_a_random_state_that_the_user_left_unset():
    train = RUN.split_recordings(create_recordings()).train
    trees = [ExtraTreeClassifier(), ExtraTreeClassifier(random_state=7)]
    for tree in trees:
        estimators.fit_estimator(tree, train, seed=3)
    assert [tree.random_state for tree in trees] == [3, 7]


def test_an_estimator_gets_the_features_of_its_architecture():
    architecture = models.Architecture("", lambda *_: KNeighborsClassifier(1), multi_domain)
    model = models.build(
        "knn", 1024, 3, architecture=architecture, domains=["statistics"], channels=2
    )
    train = RUN.split_recordings(create_recordings(has_noise_channel=True)).train
    expected = multi_domain(1024, ["statistics"], channels=2)(train.samples())["statistics"]
    np.testing.assert_allclose(model[0].transform(estimators.get_rows(train)), expected, atol=1e-4)


def test_what_an_estimator_cannot_do_is_refused():
    with pytest.raises(InputError, match="needs a Keras network"):
        models.build_keras_model("svm")
    with pytest.raises(InputError, match="LinearRegression is not one"):
        models.build("mine", architecture=models.Architecture("", lambda: LinearRegression()))
    with pytest.raises(InputError, match="--adapt mmd does not apply to svm"):
        validate_estimator_run(replace(RUN, adapt="mmd"))
    with pytest.raises(InputError, match="augmentation does not apply"):
        validate_estimator_run(replace(RUN, recipe=ROBUST))
