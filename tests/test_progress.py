import logging
from itertools import count

import pytest
from support import run_cli

from mdcnn_tf.progress import ProgressLogger


def log_epochs(monkeypatch, caplog, durations, first_index=0, **options):
    caplog.set_level(logging.INFO)
    seconds = 0
    monkeypatch.setattr("mdcnn_tf.progress.monotonic", lambda: seconds)
    progress = ProgressLogger("run", first_index + len(durations), **options)
    for epoch_index, duration in enumerate(durations, first_index):
        progress.begin_epoch()
        seconds += duration
        progress.end_epoch(epoch_index)
    return [message.removeprefix("  run: ") for message in caplog.messages]


@pytest.mark.parametrize(
    ("durations", "options", "expected"),
    [
        ([10, 10, 10], {}, []),
        ([25] * 6, {}, ["epoch 3 of 6, about 75 s left"]),
        ([25] * 4, {"may_stop_early": True}, ["epoch 3 of 4, at most 25 s left"]),
        (
            [660, 600, 600],
            {"first_index": 17},
            ["epoch 18 of 20, at most 22 min left", "epoch 19 of 20, about 10 min left"],
        ),
    ],
    ids=["short", "throttled", "early stopping", "resumed"],
)
def test_progress_is_logged_at_most_once_a_minute(
    monkeypatch, caplog, durations, options, expected
):
    assert log_epochs(monkeypatch, caplog, durations, **options) == expected


@pytest.mark.usefixtures("inline_workers")
def test_a_slow_run_logs_its_pretraining_and_its_first_epoch(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr("mdcnn_tf.progress.monotonic", count(step=120).__next__)
    arguments = ["--data", "simulated", "--quick", "--runs", 1, "--out", tmp_path]
    run_cli(
        "paper", "mlkdce/fig13", *arguments, "--models", "dcae", "--tasks", "F", "--set", "epochs=5"
    )
    assert "dcae, pretraining: epoch 1 of 2, at most 2 min left" in caplog.text
    assert "seed 0): epoch 1 of 5, at most 8 min left" in caplog.text
