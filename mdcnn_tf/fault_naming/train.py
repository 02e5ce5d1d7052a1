"""Train the network of `mdcnn envelope` on simulated machines, and calibrate its threshold."""

import argparse
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdcnn_tf import arguments, backend
from mdcnn_tf.errors import exit_on_input_error
from mdcnn_tf.fault_naming.simulator import simulate_machine
from mdcnn_tf.files import check_writable, write_atomically
from mdcnn_tf.signals.envelope.candidates import FAULTS, HARMONICS, LogSpectra, find_candidates
from mdcnn_tf.signals.envelope.features import compute_features
from mdcnn_tf.signals.envelope.lite_network import DB_PER_LOGIT, NETWORK_PATH, LiteNetwork
from mdcnn_tf.signals.envelope.spectra import compute_spectra

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)

MACHINE_COUNT = 56_000
EPOCH_COUNT = 12
BATCH_SIZE = 128
MIN_RACE_DEPTH = 0.28
MIN_COMPOUND_DEPTH = 0.15  # the other race's impacts make a race's lines shallower
WRONG_SPEED_WEIGHT = 0.3  # the speed check refuses most of these recordings anyway
FALSE_ALARM_RATE = 0.005  # the fraction of healthy machines that exceed the threshold
MIN_THRESHOLD_DB = 3.0  # a named part is at least twice as likely to be damaged as not
THRESHOLD_LOG_TURNS = np.log([8, 320])  # the threshold is linear between these durations


class Examples(NamedTuple):
    """Simulated machines, one in each row."""

    features: np.ndarray
    labels: np.ndarray  # (machines, faults): whether each part is damaged
    depths: np.ndarray  # (machines, faults): the deepest candidate's sum over its harmonics
    turn_counts: np.ndarray
    has_wrong_speed: np.ndarray
    is_ideal: np.ndarray

    def select_rows(self, rows: slice | np.ndarray) -> "Examples":
        """Return the machines that a slice or a mask selects."""
        return Examples(*(array[rows] for array in self))


def simulate_examples(seed: int, indices: range) -> Examples:
    """Return the machines with these indices. Each depends only on `seed` and its index."""
    rows = []
    for index in indices:
        machine = simulate_machine(np.random.default_rng([seed, index]), is_quiet=index % 6 == 0)
        recording = machine.recording
        orders = machine.stated_orders
        spectra = compute_spectra(recording.signal, recording.rate, machine.stated_rpm / 60, orders)
        log_spectra = LogSpectra(spectra)
        candidates = find_candidates(log_spectra, orders)
        features = compute_features(log_spectra, candidates, orders).astype(np.float16)
        labels = [fault in machine.faults for fault in FAULTS]
        lines = np.array([[getattr(orders, fault)] for fault in FAULTS]) * candidates.speeds
        depths = spectra.measure_depths(lines[..., None] * HARMONICS).sum(axis=-1).max(axis=(0, 2))
        flags = machine.has_wrong_speed, machine.is_ideal
        rows.append((features, labels, depths, spectra.turn_count, *flags))
        if (index + 1) % 5000 == 0:
            logger.info("simulated %d machines", index + 1)
    return Examples(*map(np.array, zip(*rows, strict=True)))


def compute_targets(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return which parts the network should name, and the weight of each target in the loss.

    Nothing should be named at a wrong speed. A damaged race whose lines are as shallow as a healthy
    one's has no weight, because it would teach the network that such lines are damage.
    """
    targets = examples.labels & ~examples.has_wrong_speed[:, None]
    is_race = np.isin(FAULTS, ["inner", "outer"])
    has_both_races = targets[:, is_race].all(axis=1, keepdims=True)
    is_shallow = examples.depths < np.where(has_both_races, MIN_COMPOUND_DEPTH, MIN_RACE_DEPTH)
    # Whitening makes the lines of strictly periodic impacts shallow, however strong they are.
    is_shallow &= ~examples.is_ideal[:, None]
    weights = np.where(examples.has_wrong_speed, WRONG_SPEED_WEIGHT, 1)[:, None]
    return targets, np.where(targets & is_race & is_shallow, 0, weights)


def fit_scorer(examples: Examples, seed: int, epoch_count: int) -> "keras.Model":
    """Return the network, trained on `examples` for `epoch_count` epochs."""
    backend.initialize_keras(threads=1)
    import keras

    from mdcnn_tf.fault_naming import network

    keras.utils.set_random_seed(seed)
    scorer = network.build_candidate_scorer(examples.features[:5000])
    model = network.build_training_model(scorer)
    step_count = epoch_count * math.ceil(len(examples.labels) / BATCH_SIZE)
    learning_rate = keras.optimizers.schedules.CosineDecay(3e-3, step_count)
    model.compile(
        keras.optimizers.AdamW(learning_rate, weight_decay=0.35),
        keras.losses.BinaryCrossentropy(from_logits=True),
        steps_per_execution=16,
    )
    progress = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: logger.info("epoch %d: loss %.3f", epoch + 1, logs["loss"])
    )
    targets, weights = compute_targets(examples)
    model.fit(
        examples.features,
        targets[..., None].astype(np.float32),
        BATCH_SIZE,
        epoch_count,
        sample_weight=weights.astype(np.float32),
        verbose=0,
        callbacks=[progress],
    )
    return scorer


def calibrate_thresholds(scorer: "keras.Model", examples: Examples) -> np.ndarray:
    """Return the thresholds, in dB, that give FALSE_ALARM_RATE at each of THRESHOLD_LOG_TURNS."""
    from sklearn.linear_model import QuantileRegressor

    healthy = examples.select_rows(~examples.labels.any(axis=1))
    evidence = DB_PER_LOGIT * scorer.predict(healthy.features, 512, verbose=0).max(axis=(1, 2))
    log_turns = np.log(healthy.turn_counts)[:, None]
    # Too few machines lie beyond FALSE_ALARM_RATE to give a slope, so a wider tail gives it.
    trend = QuantileRegressor(quantile=0.95, alpha=0).fit(log_turns, evidence)
    offset = np.quantile(evidence - trend.predict(log_turns), 1 - FALSE_ALARM_RATE)
    return np.maximum(trend.predict(THRESHOLD_LOG_TURNS[:, None]) + offset, MIN_THRESHOLD_DB)


def export_network(scorer: "keras.Model", thresholds: np.ndarray, path: Path) -> None:
    """Write the network and its thresholds as the LiteRT file that `LiteNetwork` reads."""
    import tensorflow as tf

    from mdcnn_tf.litert import convert_to_litert

    def compute_outputs(features: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            "logits": scorer(features, training=False),
            "log_turns": tf.constant(THRESHOLD_LOG_TURNS, tf.float32),
            "thresholds": tf.constant(thresholds, tf.float32),
        }

    flatbuffer = convert_to_litert(scorer, compute_outputs, "features")
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(flatbuffer)


def predict_labels(path: Path, examples: Examples) -> np.ndarray:
    """Return which parts the network at `path` names, in the shape of `examples.labels`."""
    network = LiteNetwork(path)
    outputs = map(network.score_candidates, examples.features, examples.turn_counts)
    return np.array([evidence.max(axis=1) > threshold for evidence, threshold in outputs])


def format_results(labels: np.ndarray, predictions: np.ndarray) -> str:
    """Return a table of how often each part is named, for each combination of damaged parts."""
    lines = [f"{'Simulated test machines, %':<26}" + "".join(f"{fault:>7}" for fault in FAULTS)]
    lines[0] += "  exact  count"
    for label in np.unique(labels, axis=0):
        rows = predictions[(labels == label).all(axis=1)]
        fractions = [*rows.mean(axis=0), (rows == label).all(axis=1).mean()]
        name = "+".join(np.array(FAULTS)[label]) or "none"
        lines.append(f"{name:<26}{''.join(f'{100 * x:7.1f}' for x in fractions)}{len(rows):7}")
    return "\n".join(lines)


def train_network(examples: Examples, seed: int, epoch_count: int, path: Path) -> str:
    """Train the network on 85% of the examples, calibrate it on 10%, and test it on 5%.

    Args:
        examples: The result of `simulate_examples`.
        seed: The seed of the initial weights and the order of the batches.
        epoch_count: The number of epochs.
        path: The LiteRT file to write.

    Returns:
        The thresholds and the test results, as text.
    """
    training_end = round(0.85 * len(examples.labels))
    test_start = round(0.95 * len(examples.labels))
    scorer = fit_scorer(examples.select_rows(slice(training_end)), seed, epoch_count)
    thresholds = calibrate_thresholds(scorer, examples.select_rows(slice(training_end, test_start)))
    export_network(scorer, thresholds, path)
    test = examples.select_rows(slice(test_start, None))
    test = test.select_rows(~test.has_wrong_speed)
    table = format_results(test.labels, predict_labels(path, test))
    return f"Threshold: {thresholds[0]:.1f} dB for 8 turns, {thresholds[1]:.1f} for 320.\n{table}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=arguments.make_integer_parser(0, 2**31), default=0)
    add("--machines", type=arguments.make_integer_parser(100, 500_000), default=MACHINE_COUNT)
    add("--epochs", type=arguments.make_integer_parser(1, 1000), default=EPOCH_COUNT)
    add("--out", type=Path, default=NETWORK_PATH, help="default: the file that the package uses")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO)
    with exit_on_input_error():
        check_writable(options.out)
        examples = simulate_examples(options.seed, range(options.machines))
        print(train_network(examples, options.seed, options.epochs, options.out))


if __name__ == "__main__":
    main()
