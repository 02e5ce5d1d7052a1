"""Helpers that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mdcnn_tf import cli
from mdcnn_tf.datasets.simulated import Fault, simulate
from mdcnn_tf.experiments import data
from mdcnn_tf.signals.bearing import BEARINGS
from mdcnn_tf.signals.recording import Recording

ROOT = Path(__file__).parents[1]
RATE = 12_000

needs_recordings = pytest.mark.skipif(
    not Path(os.environ.get("MDCNN_DATA", "nowhere"), "cwru/105.mat").is_file(),
    reason="MDCNN_DATA does not hold the CWRU recordings",
)


def simulate_vibration(location, seed=0, seconds=3, rate=RATE):
    return simulate(Fault(location, 3, location), BEARINGS["6205"], 1800, rate, seconds, seed)


def create_noise_recording(samples, label="a", name="", group="", condition="", seed=0):
    signal = np.random.default_rng(seed).standard_normal(samples, np.float32)
    return Recording(signal, RATE, name or f"{label}{seed}", label, condition, group)


def split_run(run):
    return run.split_recordings(data.load_run_recordings(run))


def run_cli(*arguments):
    cli.main([str(argument) for argument in arguments])


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)
