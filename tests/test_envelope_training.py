"""The simulator, the training script, and the network that the package ships."""

import numpy as np
import pytest

from mdcnn_tf.fault_naming import train
from mdcnn_tf.fault_naming.simulator import simulate_machine
from mdcnn_tf.signals.envelope.lite_network import DB_PER_LOGIT, NETWORK_PATH, LiteNetwork


@pytest.fixture(scope="module")
def examples():
    return train.simulate_examples(seed=1, indices=range(200))  # the shipped network's seed is 0


def test_simulation_is_determined_by_seed():
    first, same, other = (simulate_machine(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first.recording.checksum == same.recording.checksum != other.recording.checksum


def test_shipped_network_is_small_and_matches_current_features(examples):
    assert NETWORK_PATH.stat().st_size < 300_000
    examples = examples.select_rows(~examples.has_wrong_speed)
    predictions = train.predict_labels(NETWORK_PATH, examples)
    assert predictions[examples.labels].mean() > 0.55
    assert (predictions & ~examples.labels).any(axis=1).mean() <= 0.025


def test_targets_exclude_wrong_speeds_and_ignore_shallow_race_faults():
    labels = np.array([[1, 0, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0], [0, 1, 0, 0]], bool)
    has_wrong_speed, _, _, is_ideal = np.eye(4, dtype=bool)
    examples = train.Examples(None, labels, np.full((4, 4), 0.2), None, has_wrong_speed, is_ideal)
    targets, weights = train.compute_targets(examples)
    assert not targets[0].any() and (targets[1:] == labels[1:]).all()
    assert weights.tolist() == [[train.WRONG_SPEED_WEIGHT] * 4, [0, 1, 1, 1], [1] * 4, [1] * 4]


def test_exported_network_reproduces_logits_and_thresholds(examples, tmp_path):
    scorer = train.fit_scorer(examples, seed=0, epoch_count=2)
    thresholds = train.calibrate_thresholds(scorer, examples) + np.array([4, 0])
    train.export_network(scorer, thresholds, tmp_path / "network.tflite")
    network = LiteNetwork(tmp_path / "network.tflite")
    expected_evidence = DB_PER_LOGIT * np.array(scorer(examples.features[:1])[0])
    for turn_count, expected_threshold in zip((8, 320), thresholds, strict=True):
        evidence, threshold = network.score_candidates(examples.features[0], turn_count)
        np.testing.assert_allclose(evidence, expected_evidence, atol=5e-3)
        assert threshold == pytest.approx(expected_threshold, abs=1e-4)
