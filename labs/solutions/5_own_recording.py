# %% [markdown]
# # Lab 5: From your own recording to an exported model
#
# This lab starts with a directory of files, and ends with one small file that diagnoses a recording
# without TensorFlow. If you have no recordings, it writes examples.
#
#     recordings → look and label → train → test on later recordings → export → small computer
#
# **You will learn to**
# - inspect and label recordings before you train on them;
# - train a model, and test it on recordings kept apart;
# - tell a confident answer from a trustworthy one;
# - export the model, and run it as a small computer would.
#
# Run the cells in order. Each exercise is a function to fill in, and the cell after it checks
# your answer. The rest of the lab runs even if you leave one blank. Where you see **Predict**,
# write down your guess before you run the next cell.

# %%
# These come first, because they start TensorFlow with fast settings and without log noise.
from mdcnn_tf.teaching import pictures
from mdcnn_tf.teaching.checks import check
from mdcnn_tf.teaching.data import load

SOURCE = "official"  # or "simulated", which needs no download, or a directory of CWRU's files
OWN_FOLDER = None  # or the path of your recordings, laid out as below
RATE = None  # in Hz, if your files do not state it
SEED = 0  # another number gives other initial weights and other splits

# %%
import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from ai_edge_litert.interpreter import Interpreter
from scipy.io import wavfile

import mdcnn_tf
from mdcnn_tf import datasets
from mdcnn_tf.datasets.own import load_labelled
from mdcnn_tf.reporting.style import in_reading_order

SMOKE_TEST = "MDCNN_TINY_LABS" in os.environ  # just enough training to see that every cell runs
DATA_TITLE = "own recordings" if OWN_FOLDER else datasets.describe("cwru", SOURCE)
OUTPUT_DIRECTORY = Path("results/lab5")
OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
plt.rcParams["figure.constrained_layout.use"] = True

# %% [markdown]
# ## The recordings
#
# Give each class a directory of WAV, CSV, MAT, NPY, xlsx or TDMS files with one channel. Aim for
# three or more recordings of each class, a few seconds long, and keep later ones for the test:
#
#     my-fan/train/healthy/monday.wav      my-fan/test/healthy/friday.wav
#     my-fan/train/unbalanced/monday.wav   my-fan/test/unbalanced/friday.wav
#
# The examples are four bearings at loads of 0 to 2 hp for training, and at 3 hp for the test.

# %%
EXAMPLE_LABELS = {"Normal": "healthy", "IR7": "inner", "OR7": "outer", "Ball7": "ball"}
if OWN_FOLDER:
    train_directory = Path(OWN_FOLDER, "train")
    test_directory = Path(OWN_FOLDER, "test")
else:
    train_directory = OUTPUT_DIRECTORY / f"{SOURCE}-train"
    test_directory = OUTPUT_DIRECTORY / f"{SOURCE}-test"
    for recording in load("cwru", [], SOURCE):
        if recording.label in EXAMPLE_LABELS:
            parent = test_directory if recording.condition == "3" else train_directory
            directory = parent / EXAMPLE_LABELS[recording.label]
            directory.mkdir(parents=True, exist_ok=True)
            wavfile.write(
                directory / f"{recording.condition}hp.wav", int(recording.rate), recording.signal
            )

recordings = load_labelled(train_directory, RATE)
pd.DataFrame(
    {
        "file": recording.name,
        "label": recording.label,
        "rate": recording.rate,
        "seconds": round(recording.seconds, 1),
    }
    for recording in recordings
)

# %%
by_label = {recording.label: recording for recording in recordings}
examples = {label: by_label[label] for label in in_reading_order(by_label)}
figure, rows = plt.subplots(len(examples), figsize=(9, 1.4 * len(examples) + 0.5), sharex=True)
for axes, (label, recording) in zip(rows, examples.items(), strict=True):
    axes.plot(np.arange(len(recording.signal)) / recording.rate, recording.signal, linewidth=0.3)
    axes.set_title(label, loc="left")
rows[-1].set_xlabel("Time (s)")
figure.suptitle(f"Look for gaps, knocks and flat tops. Data: {DATA_TITLE}")
plt.show()

# %% [markdown]
# ## Exercise 1: find clipping
#
# An amplifier that is turned up too far cuts off the peaks, which are what we came for. Return the
# fraction of samples that equal the signal's maximum or its minimum. It is normally close to 0.


# %%
def measure_clipping(signal):
    """A number from 0 to 1."""
    # BEGIN SOLUTION
    return np.mean((signal == signal.max()) | (signal == signal.min()))
    # END SOLUTION


# %%
with check(1, measure_clipping) as your_function:
    noise = np.random.default_rng(0).standard_normal(10_000)
    for low, high in [(-1, 1), (-0.5, 2)]:
        actual = your_function(noise.clip(low, high))
        expected = np.mean((noise < low) | (noise > high))
        assert np.isclose(actual, expected), (
            f"Clipping at {low} and {high} cut {expected:.1%} of the samples, not {actual:.1%}."
        )
    maximum = max(your_function(recording.signal) for recording in recordings)
    print(f"The worst recording has {maximum:.3%}.")

# %% [markdown]
# ## Exercise 2: write a manifest
#
# A directory gives only the label. A *manifest* is a table that can also give each file's `rate`,
# `channel` and `group`. Files of one group, such as one bearing or one day, are held out together,
# which lab 4 showed to matter.
#
# Return a `pd.DataFrame` with a row for each file, and the columns `file` (its absolute path),
# `label` (its directory's name) and `group` (its name without the extension).


# %%
def make_manifest(files):
    """A table of a list of `Path`s."""
    # BEGIN SOLUTION
    return pd.DataFrame(
        {"file": file.resolve(), "label": file.parent.name, "group": file.stem} for file in files
    )
    # END SOLUTION


# %%
with check(2, make_manifest) as your_function:
    table = your_function([Path(recording.name) for recording in recordings])
    assert {"file", "label", "group"} <= set(table), f"Your columns are {list(table)}."
    assert all(Path(file).is_absolute() for file in table["file"]), "Use `Path.resolve`."
    table.to_csv(OUTPUT_DIRECTORY / "manifest.csv", index=False)
    loaded = load_labelled(OUTPUT_DIRECTORY / "manifest.csv", RATE)
    assert {recording.checksum: (recording.label, recording.group) for recording in loaded} == {
        recording.checksum: (recording.label, Path(recording.name).stem) for recording in recordings
    }, "Read back, the manifest does not give every recording with its label and group."

# %% [markdown]
# ## Train and test
#
# `train` takes a directory or a manifest, holds out what it can, and says what its score means. Its
# default is the `robust` model of lab 4. The training is **shortened** from 10 epochs to 4. In a
# terminal, these steps are `mdcnn train` and `mdcnn evaluate`.

# %%
KERAS_FILE = OUTPUT_DIRECTORY / "model.keras"
LITE_FILE = OUTPUT_DIRECTORY / "model.tflite"
epochs = 1 if SMOKE_TEST else 4
held_out_scores = mdcnn_tf.train(
    train_directory, KERAS_FILE, rate=RATE, epochs=epochs, seed=SEED, overwrite=True
)
print(f"Held out: {held_out_scores.accuracy:.2%} ({DATA_TITLE}, shortened training)")
print(held_out_scores.meaning)

model = mdcnn_tf.open_model(KERAS_FILE)
scores = mdcnn_tf.evaluate(model, test_directory, rate=RATE)
title = f"Test set: {scores.accuracy:.2%} of windows. Shortened training. Data: {DATA_TITLE}"
pictures.confusion(np.array(scores.confusion), scores.classes, title)

# %% [markdown]
# ## Confident, or familiar?
#
# Probabilities add up to 1, so a classifier names a class whatever you give it. The saved model
# therefore also measures each window's distance from the training data. Up to 1 is familiar. We
# try a test recording, and a pure tone that is no bearing at all.
#
# **Predict:** how confident will the network be about the tone?

# %%
card = model.card
test_recording = load_labelled(test_directory, RATE)[0]
tone = np.sin(2 * np.pi * 0.11 * np.arange(40 * card.window))
diagnoses = {
    f"test recording of {test_recording.label}": mdcnn_tf.predict(
        model, test_recording.signal, rate=test_recording.rate
    ),
    "simulated tone": mdcnn_tf.predict(model, tone, rate=card.rate),
}

plt.figure(figsize=(8, 3.5))
for name, diagnosis in diagnoses.items():
    print(f"{name}: {diagnosis.confidence:.1%} sure of {diagnosis.likeliest}", end="; ")
    print(f"familiar: {diagnosis.familiar}")
    plt.plot(diagnosis.distances, diagnosis.probabilities.max(axis=1), ".", label=name)
plt.axvline(1, color="grey", linestyle=":", label="threshold")
plt.gca().set(xlabel="Distance from the training data", ylabel="Confidence", ylim=(0, 1.05))
plt.title(f"One point for each window. Shortened training. Data: {DATA_TITLE}")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# ## Exercise 3: one verdict from many windows
#
# Return `"unfamiliar"` if the median distance is over 1. Otherwise return the class with the
# highest mean probability.


# %%
def aggregate_predictions(probabilities, distances, classes):
    """A word, from a (windows, classes) array and a distance for each window."""
    # BEGIN SOLUTION
    if np.median(distances) > 1:
        return "unfamiliar"
    return classes[probabilities.mean(axis=0).argmax()]
    # END SOLUTION


# %%
with check(3, aggregate_predictions) as your_function:
    probabilities = np.array([[0.6, 0.4], [0.6, 0.4], [0.0, 1.0]])
    assert your_function(probabilities, np.zeros(3), ["a", "b"]) == "b", (
        "Average the probabilities; do not vote."
    )
    assert your_function(probabilities, np.array([0, 0, 9]), ["a", "b"]) == "b", (
        "One outlier should not decide."
    )
    assert your_function(probabilities, np.array([0, 1.1, 1.1]), ["a", "b"]) == "unfamiliar", (
        "Use the distances."
    )
    for name, diagnosis in diagnoses.items():
        actual = your_function(diagnosis.probabilities, diagnosis.distances, card.classes)
        expected = diagnosis.label if diagnosis.familiar else "unfamiliar"
        assert actual == expected, f"The {name} should be {expected!r}, not {actual!r}."

# %% [markdown]
# ## Export
#
# A `.tflite` file runs on LiteRT, a small interpreter. The features are inside it, so it takes raw
# samples and there is no preprocessing to copy wrongly.

# %%
mdcnn_tf.export(KERAS_FILE, LITE_FILE, overwrite=True)
print(f"{LITE_FILE}: {LITE_FILE.stat().st_size / 1000:.0f} kB")
print(f"It takes {card.window} samples at {card.rate:g} Hz, and its classes are {card.classes}.")

run_model = Interpreter(str(LITE_FILE)).get_signature_runner()
run_model(window=tone[None, : card.window].astype(np.float32))

# %% [markdown]
# ## Exercise 4: the device's loop
#
# Use only NumPy and `run_model`, which takes one `float32` window of shape `(1, length)` as above.
# Cut the signal into windows end to end, drop the remainder, and collect the probabilities.


# %%
def predict_on_device(signal, length):
    """A (windows, classes) array."""
    # BEGIN SOLUTION
    windows = signal[: len(signal) // length * length].astype(np.float32).reshape(-1, 1, length)
    return np.concatenate([run_model(window=window)["probabilities"] for window in windows])
    # END SOLUTION


# %%
with check(4, predict_on_device) as your_function:
    # Pieces of every class, so that windows at the wrong offsets give other probabilities.
    signal = np.concatenate(
        [recording.signal[: card.window + 100] for recording in examples.values()]
    )
    actual = np.asarray(your_function(signal, card.window))
    expected = mdcnn_tf.predict(model, signal, rate=card.rate).probabilities
    assert actual.shape == expected.shape, f"Expected shape {expected.shape}, got {actual.shape}."
    assert np.allclose(actual, expected, atol=1e-3), "The Keras model gives other probabilities."
    print(f"LiteRT and Keras differ by at most {np.abs(actual - expected).max():.0e}.")

# %% [markdown]
# ## Questions to discuss
#
# 1. What does the test score say about a bearing bought next year? What would you record
#    to find out?
# 2. Suppose that every healthy recording was made on Monday and every faulty one on Tuesday. What
#    might the model learn, and would its score warn you?
# 3. What should the device do when a recording is unfamiliar? Does "familiar" mean "correct"?
# 4. The device's sensor samples at twice the model's rate. What goes wrong in `predict_on_device`,
#    and would it raise an error?
#
# BEGIN SOLUTION
# 1. Little: it holds the training bearings again. Record several bearings of each class, and give
#    each its own group in the manifest.
# 2. Anything that differed between the days, such as the mounting. The score would be excellent.
# 3. Keep the recording and ask a person. No: a new fault can resemble a known one.
# 4. Every frequency seems halved, and nothing raises. Resample first, as `mdcnn_tf.predict` does.
# END SOLUTION
