"""`mdcnn train --unlabelled`, which adapts a network with MMD."""

from dataclasses import replace

import numpy as np
import pytest
from support import RATE, run_cli, simulate_vibration

import mdcnn_tf
from mdcnn_tf import InputError
from mdcnn_tf.diagnosis import pseudo_labels, signatures
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import cut, whole
from mdcnn_tf.training import domain_adaptation

CLASSES = ["inner", "normal", "outer"]
LABELED = {label: simulate_vibration(label, 0, seconds=1) for label in CLASSES}
UNLABELED = [simulate_vibration(label, 1, seconds=1) for label in CLASSES]


def test_mmd_is_used_and_its_recordings_count_as_training_data(tmp_path, monkeypatch):
    for label, signal in zip(CLASSES, UNLABELED, strict=True):
        (tmp_path / "data" / label).mkdir(parents=True)
        np.save(tmp_path / "data" / label / "a.npy", LABELED[label])
        np.save(tmp_path / f"{label}.npy", 1.5 * signal)
    monkeypatch.setattr("mdcnn_tf.reporting.diagnosis_plots.save_training_plots", lambda *_: None)
    mmd_calls = []
    compute_loss = domain_adaptation.MMD.compute_loss
    monkeypatch.setattr(
        domain_adaptation.MMD,
        "compute_loss",
        lambda *arguments: mmd_calls.append(1) or compute_loss(*arguments),
    )
    path = tmp_path / "m.keras"
    options = ["--model", "tcnn", "--window", 256, "--epochs", 1, "--rate", RATE, "--out", path]
    run_cli("train", tmp_path / "data", *options, "--unlabelled", *tmp_path.glob("*.npy"))
    assert mmd_calls
    model = mdcnn_tf.open_model(path)
    assert model.card.data == "data, adapted to 3 unlabelled recordings"
    outer = model.card.signatures[2]
    assert outer.loudest - outer.quietest == pytest.approx(20 * np.log10(1.5), abs=1)
    with pytest.raises(InputError, match="was trained on this recording"):
        mdcnn_tf.evaluate(model, {"outer": UNLABELED[2]}, rate=RATE)


@pytest.mark.parametrize(
    ("unlabeled", "message"),
    [
        (UNLABELED[:2], r"only 2 of the model's 3 classes \(inner, normal\)\. MMD needs"),
        # The end of a labelled recording is test data, so its copy is left out.
        ([*UNLABELED[:2], 2 * LABELED["outer"][-7000:]], "only 2 of the model's 3 classes"),
        (list(LABELED.values()), "every recording repeats"),
        ([*UNLABELED, np.ones(RATE)], r"unlabelled\[3\]: the signal is constant"),
        ([*UNLABELED, UNLABELED[0][:300]], r"unlabelled\[3\]: lasts"),
    ],
)
def test_unsuitable_recordings_are_rejected_before_training(unlabeled, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mdcnn_tf.train(LABELED, tmp_path / "m.keras", rate=RATE, unlabelled=unlabeled)


def test_a_healthy_only_model_cannot_be_adapted(tmp_path):
    with pytest.raises(InputError, match="only one class"):
        data = {"normal": LABELED["normal"]}
        mdcnn_tf.train(data, tmp_path / "m.keras", rate=RATE, unlabelled=UNLABELED)


def test_signatures_learn_only_where_they_agree_with_the_network():
    labeled = [Recording(LABELED[label], RATE, "", label) for label in CLASSES]
    class_signatures = signatures.fit_signatures(cut(whole(labeled), 512, 1, CLASSES), CLASSES)
    metadata = ModelMetadata("", CLASSES, RATE, 512, "", [], class_signatures)
    unlabeled = [Recording(signal, RATE, "") for signal in UNLABELED]
    recordings = pseudo_labels.prepare_unlabeled(unlabeled, labeled, metadata)
    assert [recording.label for recording in recordings] == CLASSES
    # Mirroring the spectrum simulates another machine.
    foreign = replace(recordings[2], signal=UNLABELED[2] * (-1) ** np.arange(RATE))
    confirmed = pseudo_labels.select_confirmed(
        [*recordings, foreign], metadata, lambda windows: np.tile([0, 0, 1], (len(windows), 1))
    )
    assert confirmed == recordings[2:]
    extended = pseudo_labels.extend_signatures(metadata, cut(whole(confirmed), 512, 1, CLASSES))
    assert [len(signature.spectra) for signature in extended.signatures] == [2, 2, 4]
