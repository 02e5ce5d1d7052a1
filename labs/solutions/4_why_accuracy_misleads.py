# %% [markdown]
# # Lab 4: Why 99.97% misleads
#
# The MDCNN paper prints an accuracy of 99.97%. An engineer might read that as "it will be right
# about my pump 9,997 times in 10,000". This lab goes from the paper's test towards that pump, one
# change at a time.
#
# **You will learn to**
# - find a leak between a training set and a test set;
# - test a model under another load, noise and another sensor gain;
# - choose what to hold out so that a score answers the question you are asking.
#
# Run the cells in order. Each exercise is a function to fill in, and the cell after it checks
# your answer. The rest of the lab runs even if you leave one blank. Where you see **Predict**,
# write down your guess before you run the next cell. All training here is
# **shortened**, and each number is from one run.

# %%
# These come first, because they start TensorFlow with fast settings and without log noise.
from mdcnn_tf.teaching.checks import check
from mdcnn_tf.teaching.data import load

SOURCE = "official"  # or "simulated", which needs no download, or a directory of CWRU's files
SEED = 0  # another number gives other initial weights and other splits

# %%
import os
from dataclasses import replace

import keras
import matplotlib.pyplot as plt
import numpy as np

from mdcnn_tf import datasets, models, protocols
from mdcnn_tf.reporting.style import in_reading_order
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.windows import cut, overlap_share, whole
from mdcnn_tf.training.fit import accuracy, fit
from mdcnn_tf.training.recipes import ROBUST, Recipe

DATA_TITLE = datasets.describe("cwru", SOURCE)
SMOKE_TEST = "MDCNN_TINY_LABS" in os.environ  # just enough training to see that every cell runs
CAPTION = f"Shortened training. Data: {DATA_TITLE}"
plt.rcParams["figure.constrained_layout.use"] = True

# %% [markdown]
# ## Overlapping windows
#
# A recording lasts about ten seconds, enough for some 60 separate windows of 2048 samples. The
# paper cuts 685 from it, and then assigns them at random: the `published` protocol. The `strict`
# protocol divides the recording first, and cuts windows afterwards.

# %%
recordings = load("cwru", ["0"], SOURCE)
sampling = protocols.Sampling(length=2048, per_class=20 if SMOKE_TEST else 685)
splits = {
    "published": protocols.published(recordings, sampling, seed=SEED),
    "strict": protocols.strict(recordings, sampling, seed=SEED),
}

figure, rows = plt.subplots(2, figsize=(9, 4), sharex=True)
for axes, (name, split) in zip(rows, splits.items(), strict=True):
    for index, part in enumerate(("train", "validation", "test")):
        windows = getattr(split, part)
        starts = windows.starts[windows.labels == 0]
        axes.barh(part, sampling.length, left=starts, color=f"C{index}", alpha=0.15)
    axes.set_title(name, loc="left")
rows[-1].set_xlabel("Sample")
figure.suptitle(f"The positions of the windows in one recording. Data: {DATA_TITLE}")
plt.show()

# %% [markdown]
# ## Exercise 1: measure the leak
#
# You have arrays of the first samples of one recording's test and training windows. Return the
# fraction of test windows that have at least one sample in common with some training window.


# %%
def measure_overlap(test_starts, train_starts, length):
    """A number from 0 to 1."""
    # BEGIN SOLUTION
    distances = np.abs(test_starts[:, None] - train_starts)
    return np.mean(distances.min(axis=1) < length)
    # END SOLUTION


# %%
with check(1, measure_overlap) as your_function:
    assert your_function(np.array([0, 20]), np.array([10]), 10) == 0, (
        "Windows that only touch do not leak."
    )
    assert your_function(np.array([1, 19, 40, 60]), np.array([10, 11]), 10) == 0.5, (
        "Of test windows of 10 at 1, 19, 40 and 60, half overlap training windows at 10 and 11."
    )
    for name, split in splits.items():
        test_windows, train_windows = (part[part.labels == 0] for part in (split.test, split.train))
        actual = your_function(test_windows.starts, train_windows.starts, sampling.length)
        expected = overlap_share(test_windows, train_windows)
        assert np.isclose(actual, expected), f"{name} leaks {expected:.0%}, not {actual:.0%}."
        print(f"{name}: {actual:.0%} of the test windows overlap a training window")

# %% [markdown]
# An examination that repeats the homework cannot tell a student who understands from one who has
# learnt the answers by heart. A test window that overlaps a training window has the same fault.
#
# **Predict:** how far will the score fall when the leak is gone?

# %%
RECIPES = {
    "mdcnn": Recipe(epochs=1 if SMOKE_TEST else 6, patience=10),
    "robust": replace(ROBUST, epochs=1, steps=2 if SMOKE_TEST else 1000),
}


def train_model(name, split):
    keras.utils.set_random_seed(SEED)
    model = models.build(name, sampling.length, len(split.classes))
    fit(model, split.train, RECIPES[name], SEED, watch={"validation": split.validation})
    return model


mdcnn_models = {name: train_model("mdcnn", split) for name, split in splits.items()}
print(CAPTION)
for name, split in splits.items():
    print(f"{name}: {accuracy(mdcnn_models[name], split.test):.2%}")

# %% [markdown]
# The score falls, but only by a few points at most. How far depends on which part of the recordings
# is held out, so try another `SEED`. Even without the leak, the test is more of the same recording.
#
# Next we change the conditions. For comparison we train the package's `robust` model, which is from
# neither paper. It scales each window before reading it, and it trains on windows with random
# noise, speed and equalisation.

# %%
strict_split = splits["strict"]
compared_models = {"MDCNN": mdcnn_models["strict"], "robust": train_model("robust", strict_split)}


def compare_models(test_sets, xlabel):
    """Print and plot each model's accuracy on each set of test windows."""
    plt.figure(figsize=(6, 3.2))
    for name, model in compared_models.items():
        scores = {key: 100 * accuracy(model, windows) for key, windows in test_sets.items()}
        print(f"{name}:", ", ".join(f"{score:.1f}% at {key}" for key, score in scores.items()))
        plt.plot(list(scores), list(scores.values()), "o-", label=name)
    plt.axhline(100 / len(strict_split.classes), color="grey", linestyle=":", label="chance")
    plt.gca().set(title=CAPTION, xlabel=xlabel, ylabel="Accuracy (%)", ylim=(0, 104))
    plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
    plt.show()


# %% [markdown]
# ## Other loads
#
# The same bearings and the same sensor, with the motor working harder and turning a little slower.
#
# **Predict:** which load will be the hardest for a model that has only seen 0 hp?

# %%
windows_by_load = {"0 hp": strict_split.test}
for hp in "123":
    segments = whole(load("cwru", [hp], SOURCE))
    windows_by_load[f"{hp} hp"] = cut(
        segments, sampling.length, sampling.per_class // 10, strict_split.classes
    )
compare_models(windows_by_load, "Test load (trained at 0 hp)")

# %% [markdown]
# ## Exercise 2: noise
#
# A factory is noisier than a laboratory. The signal-to-noise ratio in decibels is
# $10 \log_{10}(P_\text{signal} / P_\text{noise})$, where a power $P$ is a variance. Add Gaussian
# noise from `rng` to each row, so that every row has the given ratio.


# %%
def add_white_noise(rows, snr_db, rng):
    """A noisy copy of a (windows, samples) array."""
    # BEGIN SOLUTION
    noise_power = rows.var(axis=1, keepdims=True) / 10 ** (snr_db / 10)
    return rows + np.sqrt(noise_power) * rng.standard_normal(rows.shape)
    # END SOLUTION


# %%
test = strict_split.test[::2]
clean = test.samples()
rng = np.random.default_rng(0)

with check(2, add_white_noise) as your_function:
    for snr_db in (10, -4):
        rows = clean.copy()
        noise = your_function(rows, snr_db, rng) - clean
        assert np.array_equal(rows, clean), "Return a new array, and leave `rows` as it was."
        measured = 10 * np.log10(clean.var(axis=1) / noise.var(axis=1))
        assert np.allclose(measured, snr_db, atol=1), (
            f"Expected {snr_db} dB, got {measured.min():.1f} to {measured.max():.1f} dB."
        )

# %% [markdown]
# **Predict:** at 0 dB the noise is as strong as the signal. What will each model score there?

# %%
noisy = {f"{snr} dB": test.with_samples(add_noise(clean, snr, rng)) for snr in (10, 4, 0, -4)}
compare_models({"clean": test} | noisy, "Signal-to-noise ratio (only robust trained with noise)")

# %% [markdown]
# ## Gain
#
# Another sensor, amplifier or mounting multiplies the signal by a constant. The fault is the same.
#
# **Predict:** does a signal that is twice as loud fool MDCNN?

# %%
compare_models(
    {f"x{gain}": test.with_samples(gain * clean) for gain in (0.25, 0.5, 1, 2, 4)}, "Gain"
)

# %% [markdown]
# ## Exercise 3: ignore the gain
#
# Write a step to go in front of a network, such that no positive gain and no offset can change
# what the network sees. Give each row a mean of 0 and a standard deviation of 1. A dead sensor
# gives a constant row: return zeros for it.


# %%
def standardize_rows(rows):
    """A (windows, samples) array, with each row on a scale of its own."""
    # BEGIN SOLUTION
    centered = rows - rows.mean(axis=1, keepdims=True)
    return centered / np.maximum(centered.std(axis=1, keepdims=True), 1e-12)
    # END SOLUTION


# %%
with check(3, standardize_rows) as your_function:
    actual = your_function(clean)
    assert np.allclose(actual.mean(axis=1), 0, atol=1e-3), "Each row's mean should be 0."
    assert np.allclose(actual.std(axis=1), 1, atol=1e-3), "Each row's deviation should be 1."
    assert np.all((actual * clean).sum(axis=1) > 0), "Each row should keep its shape."
    assert np.allclose(your_function(7 * clean + 3), actual, atol=1e-2), "The gain still matters."
    assert np.all(your_function(np.ones((1, 8))) == 0), "A constant row should give zeros."

# %% [markdown]
# ## Unseen bearings
#
# So far each class has been **one physical bearing**, so a model could pass by recognising the
# bearing and know nothing about faults. Your pump's bearing is not in the training set.
#
# `cwru-bearings` has bearings from both ends of the motor, labelled only by where the fault is.
# A recording's `.group` names its bearing.

# %%
bearings = load("cwru-bearings", [], SOURCE)
for label in in_reading_order(recording.label for recording in bearings):
    print(
        f"{label}:",
        *in_reading_order(recording.group for recording in bearings if recording.label == label),
    )

# %% [markdown]
# ## Exercise 4: hold out whole bearings
#
# Split the faulty bearings' recordings so that every `.label` is on both sides, no `.group` is on
# both, and no recording is lost. Test on one bearing of each label.


# %%
def split_by_bearing(recordings):
    """A list of training recordings and a list of test recordings."""
    # BEGIN SOLUTION
    held_out = {recording.label: recording.group for recording in recordings}.values()
    train = [recording for recording in recordings if recording.group not in held_out]
    test = [recording for recording in recordings if recording.group in held_out]
    return train, test
    # END SOLUTION


# %%
with check(4, split_by_bearing) as your_function:
    faulty = [recording for recording in bearings if recording.label != "normal"]
    subsets = your_function(faulty)
    assert sorted(map(id, [*subsets[0], *subsets[1]])) == sorted(map(id, faulty)), (
        "Every recording belongs in exactly one list."
    )
    train_groups, test_groups = ({recording.group for recording in subset} for subset in subsets)
    assert not train_groups & test_groups, f"In both lists: {sorted(train_groups & test_groups)}."
    labels = protocols.class_names(faulty)
    assert all(protocols.class_names(subset) == labels for subset in subsets), (
        "A list lacks a label."
    )
    assert len(test_groups) == len(labels), "Test on just one bearing of each label."

# %% [markdown]
# The score depends on which bearings are held out, so the package has three folds that between
# them test every faulty bearing once. There are too few healthy bearings for that, so it splits
# the healthy class by load, which is the easier test.
#
# **Predict:** with four classes, guessing scores 25%. What will MDCNN score on unseen bearings?

# %%
bearing_splits = {"seen\nbearings": protocols.strict(bearings, sampling, seed=SEED)}
for fold in range(1 if SMOKE_TEST else 3):
    bearing_splits[f"unseen,\nfold {fold + 1}"] = protocols.unseen_bearings(
        bearings, sampling, fold
    )
scores = [
    100 * accuracy(train_model("mdcnn", split), split.test) for split in bearing_splits.values()
]

plt.figure(figsize=(6, 3.5))
plt.bar_label(plt.bar(list(bearing_splits), scores), fmt="%.1f")
plt.axhline(25, color="black", linestyle=":", label="chance")
plt.gca().set(title=f"MDCNN. {CAPTION}", ylabel="Accuracy on 4 classes (%)", ylim=(0, 110))
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# ## Questions to discuss
#
# 1. Did removing the leak change the score much? Does your answer make the published protocol
#    sound?
# 2. Rank load, noise, gain and a new bearing by how much they cost MDCNN. Which can be cured by
#    scaling or augmenting the data that we have, and which needs more data?
# 3. The 12-class test has 1644 windows. How many independent examples of a fault does it hold?
# 4. Write the one sentence that you would put under "99.97%" in a report for the pump's owner.
#
# BEGIN SOLUTION
# 1. Not much: a recording is much the same throughout, so both tests are easy. But a test that
#    overlaps its training set could not have told us that.
# 2. Scaling cures gain, and augmentation helps with noise and load. Neither makes new bearings.
# 3. One for each class: a single bearing, mounted once.
# 4. For instance: "This is how often it recognises recordings that it was trained on; it has not
#    been tested on another bearing, sensor or machine."
# END SOLUTION
