# %% [markdown]
# # Lab 2: Build MDCNN
#
# MDCNN comes from the paper *Fault Diagnosis of Bearing Based on Convolutional Neural Network Using
# Multi-Domain Features*. It looks at one window of vibration in three ways: the signal, its
# wavelet transform, and six statistics. The paper gives no kernel sizes or strides. The ones here
# are this package's reconstruction, which has the paper's 116,616 parameters.
#
# **You will learn to**
# - build a network of several branches with Keras's functional API;
# - show that two implementations are the same network;
# - train it, also with tf.data and Keras's own `fit`;
# - see what a trained network looks at;
# - find out which parts matter, by training it without them.
#
# Run the cells in order. Each exercise is a function to fill in, and the cell after it checks
# your answer. The rest of the lab runs even if you leave one blank. Where you see **Predict**,
# write down your guess before you run the next cell.

# %%
# These come first, because they start TensorFlow with fast settings and without log noise.
from mdcnn_tf.teaching import pictures
from mdcnn_tf.teaching.checks import assert_same, check
from mdcnn_tf.teaching.data import load

SOURCE = "official"  # or "simulated", which needs no download, or a directory of CWRU's files
SEED = 0  # another number gives other initial weights and other splits

# %%
import os

import keras
import matplotlib.pyplot as plt
import numpy as np
from keras import layers
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix

from mdcnn_tf import datasets, models, protocols
from mdcnn_tf.features import make_dataset
from mdcnn_tf.features.inputs import raw_signal
from mdcnn_tf.features.statistics import NAMES
from mdcnn_tf.models.layers import classify
from mdcnn_tf.reporting.style import in_reading_order
from mdcnn_tf.training.fit import accuracy, fit, predict
from mdcnn_tf.training.recipes import Recipe

DATA_TITLE = datasets.describe("cwru", SOURCE)
SMOKE_TEST = "MDCNN_TINY_LABS" in os.environ  # just enough training to see that every cell runs
keras.utils.set_random_seed(SEED)
plt.rcParams["figure.constrained_layout.use"] = True

# %% [markdown]
# ## Three views of one window
#
# A doctor listens to your chest, looks at an X-ray and takes your temperature. Each view catches
# something that the others may miss. MDCNN does the same. The **signal** shows the shape of each
# strike. The two **wavelet bands** show its low and its high frequencies apart. Six **statistics**
# sum up how loud and how spiky the whole window is.
#
# There are 12 classes: a healthy bearing, and inner-race (IR), outer-race (OR) and ball faults of
# 7 to 28 thousandths of an inch. We take the motor load of 0 hp. We train on one part of each
# recording, and test on another part. Lab 4 explains why the paper's own split is less fair.

# %%
recordings = load("cwru", ["0"], SOURCE)
by_label = {recording.label: recording for recording in recordings}
RATE = recordings[0].rate
sampling = protocols.Sampling(length=2048, per_class=20 if SMOKE_TEST else 685)
split = protocols.strict(recordings, sampling, seed=SEED)
print(len(split.train), "training windows of", ", ".join(in_reading_order(split.classes)))

reference_model = models.build("mdcnn", 2048, len(split.classes))
feature_model = reference_model.get_layer("features")
reference = reference_model.get_layer("network")

examples = split.test[np.unique(split.test.labels, return_index=True)[1]]  # one of each class
inner_index = split.classes.index("IR7")
example_inputs = feature_model.predict_on_batch(examples.samples())
SIGNALS = ("time", "frequency_a1", "frequency_d1")  # the window, its approximation and its detail

figure, grid = plt.subplots(2, 2, figsize=(10, 4.5))
for axes, name in zip(grid.flat, SIGNALS, strict=False):
    axes.plot(example_inputs[name][inner_index], linewidth=0.6)
    axes.set(title=f"{name} {example_inputs[name].shape[1:]}", xlabel="Sample")
grid[1, 1].bar(NAMES, example_inputs["statistics"][inner_index])
grid[1, 1].set_title("statistics (6,)")
figure.suptitle(f"One window of IR7. Data: {DATA_TITLE}")
plt.show()

# %% [markdown]
# This is the network that you will build. Follow each input down to the output. The shapes are
# (steps in time) x (channels): time gets shorter, while the channels get more.

# %%
pictures.network(reference)

# %% [markdown]
# ## Exercise 1: the statistics
#
# Strikes make a signal spiky, and *kurtosis* measures that. It is 3 for plain noise.
#
# Return the mean $\mu$, maximum, minimum, standard deviation $\sigma$, skewness and kurtosis of one
# window. With $z = (x - \mu) / \sigma$, skewness is the mean of $z^3$ and kurtosis that of $z^4$.


# %%
def compute_statistics(window):
    """The six numbers, in that order."""
    # BEGIN SOLUTION
    z = (window - window.mean()) / window.std()
    return [window.mean(), window.max(), window.min(), window.std(), np.mean(z**3), np.mean(z**4)]
    # END SOLUTION


# %%
with check(1, compute_statistics) as your_function:
    for window, row in zip(examples.samples(), example_inputs["statistics"], strict=True):
        values = your_function(window)
        assert len(values) == 6, f"Expected 6 numbers, got {len(values)}."
        for name, actual, expected in zip(NAMES, values, row, strict=True):
            assert np.isclose(actual, expected, 1e-3, 1e-4), (
                f"{name} should be {expected:.4f}, not {actual:.4f}."
            )

# %% [markdown]
# ## Exercise 2: one branch
#
# A strike can come at any moment of the window. A **convolution** therefore slides the same small
# filter along the whole signal, and **max-pooling** keeps only the strongest response nearby. After
# the two, the network knows that a pattern occurred, and cares less about exactly when.
#
# Each further block reads the one before it, so it sees a longer piece of the signal. That piece is
# its *receptive field*.

# %%
widths = {}
field = spacing = 1
for block_number, (kernel, stride) in enumerate([(6, 3), (6, 2), (3, 2)], start=1):
    field += (kernel - 1) * spacing + stride * spacing  # the convolution, and then the pooling
    spacing *= 2 * stride
    widths[f"block {block_number}"] = field
signal = by_label["OR7"].signal[:600]
title = f"What one value of each block sees of OR7. Data: {DATA_TITLE}"
pictures.fields(signal, RATE, widths, title)

# %% [markdown]
# A branch is three blocks. Each is a `Conv1D` with ReLU and no padding, then `MaxPooling1D(2)`.
#
# | Block | Filters | Kernel | Stride | Name of the convolution |
# |---|---|---|---|---|
# | 1 | 16 | 6 | 3 | `f"{name}_conv1"` |
# | 2 | 32 | 6 | 2 | `f"{name}_conv2"` |
# | 3 | 64 | 3 | 2 | `f"{name}_conv3"` |
#
# In the functional API you make a layer and call it on a tensor: `x = layers.Dense(5)(x)`.
#
# Counting parameters would not prove your branch right, since a wrong stride or activation leaves
# the count as it is. So the check copies the reference's weights into your layers, by name, and
# expects the same output.


# %%
def apply_branch(x, name):
    """The output of three blocks on the tensor `x`."""
    # BEGIN SOLUTION
    for number, (filters, kernel, stride) in enumerate(
        [(16, 6, 3), (32, 6, 2), (64, 3, 2)], start=1
    ):
        x = layers.Conv1D(filters, kernel, stride, activation="relu", name=f"{name}_conv{number}")(
            x
        )
        x = layers.MaxPooling1D(2)(x)
    return x
    # END SOLUTION


# %%
with check(2, apply_branch) as your_function:
    for name in SIGNALS:
        signal = reference.input[name]
        reference_branch = keras.Model(signal, reference.get_layer(f"{name}_block3").output)
        assert_same(
            keras.Model(signal, your_function(signal, name)), reference_branch, example_inputs[name]
        )

# %% [markdown]
# ## Exercise 3: the whole network
#
# 1. Give each input in `SIGNALS` a branch of its own, under that input's name.
# 2. Join the three end to end (`Concatenate` on axis 1), pool by 2 again, and flatten.
# 3. Append `inputs["statistics"]`.
# 4. Add `Dense(68)` with ReLU, named `"hidden"`.
# 5. Add a `Dense` with one unit for each class and no activation, named `"logits"`, and `Softmax`.


# %%
def apply_mdcnn(inputs, classes):
    """The class probabilities, from a dictionary of the four input tensors."""
    # BEGIN SOLUTION
    x = layers.Concatenate(axis=1)([apply_branch(inputs[name], name) for name in SIGNALS])
    x = layers.Flatten()(layers.MaxPooling1D(2)(x))
    x = layers.Concatenate()([x, inputs["statistics"]])
    x = layers.Dense(68, activation="relu", name="hidden")(x)
    return layers.Softmax()(layers.Dense(classes, name="logits")(x))
    # END SOLUTION


# %%
network = reference  # until yours matches it
with check(3, apply_mdcnn) as your_function:
    probabilities = your_function(reference.input, len(split.classes))
    your_network = keras.Model(reference.input, probabilities, name="network")
    assert_same(your_network, reference, example_inputs)
    network = your_network

# %% [markdown]
# ## Train it
#
# The package's `fit` uses Adam and cross-entropy, and keeps the weights of the epoch with the best
# validation accuracy. The paper stops after 10 epochs without a gain. Our training is **shortened**
# to at most 8 epochs.

# %%
CAPTION = f"Shortened training. Data: {DATA_TITLE}"
recipe = Recipe(epochs=1 if SMOKE_TEST else 8, patience=10)
validation_sets = {"validation": split.validation}

owner = "the reference" if network is reference else "your"
print(f"Training {owner} network, which has {network.count_params():,} parameters.")
trained_network = keras.models.clone_model(network)  # new weights each time that this cell runs
model = models.join("mdcnn", feature_model, trained_network)
history = fit(model, split.train, recipe, SEED, validation_sets)
print("Validation accuracy by epoch:", *(f"{score:.1%}" for score in history["validation"]))

predicted = predict(model, split.test).argmax(axis=1)
title = f"Test accuracy {np.mean(predicted == split.test.labels):.2%}. {CAPTION}"
pictures.confusion(confusion_matrix(split.test.labels, predicted), split.classes, title)

# %% [markdown]
# ## The same training in plain Keras
#
# The package's `fit` is only a faster loop. Your network is an ordinary Keras model, so Keras's own
# `compile` and `fit` train it too. They need batches of features and labels, which `make_dataset`
# provides as a *tf.data pipeline*. It passes each window through the feature layers once, caches
# the results, and shuffles them for every epoch.
#
# **Predict:** how close will three epochs come to the test accuracy above? Then try another
# optimiser, such as `"sgd"`.

# %%
train_dataset = make_dataset(split.train, feature_model, seed=SEED)
test_dataset = make_dataset(split.test, feature_model, shuffle=False)

keras_network = keras.models.clone_model(network)
keras_network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
# shuffle=False, because the dataset shuffles itself.
keras_network.fit(train_dataset, epochs=1 if SMOKE_TEST else 3, shuffle=False, verbose=2)
test_loss, test_accuracy = keras_network.evaluate(test_dataset, verbose=0)
print(f"Test accuracy {test_accuracy:.2%}. {CAPTION}")

# %% [markdown]
# ## What does it look at?
#
# Change one sample of the window a little, and see how far the network's answer moves. That is the
# sample's *saliency*, and one gradient gives it for all the samples at once. For a saved model of
# your own, `mdcnn_tf.explain` draws the same picture.
#
# The picture also shows the 16 filters of the first convolution, as spectra. Nobody told the
# network about frequencies, and each filter has only 6 weights.
#
# **Predict:** does the network look at the strikes, or at the quiet gaps between them?

# %%
pictures.attention(model, by_label["OR7"], split.classes, CAPTION)

# %% [markdown]
# It looks at both, and the gaps matter nearly as much as the strikes. After all, a gap
# that is quiet is evidence too, because some other faults leave no quiet gaps.

# %% [markdown]
# ## Look inside with t-SNE
#
# t-SNE draws each window as a point, and tries to keep together the windows that were neighbours
# in the original space. It never sees the labels. We use them only for the colours.
#
# **Predict:** will the raw windows of one class lie together? Will their six statistics?

# %%
tsne_windows = split.test[::4]
inputs = feature_model.predict_on_batch(tsne_windows.samples())
hidden = keras.Model(trained_network.input, trained_network.get_layer("hidden").output)
spaces = {
    "raw window": tsne_windows.samples(),
    "statistics": inputs["statistics"],
    "hidden layer": hidden.predict_on_batch(inputs),
}

figure, columns = plt.subplots(1, 3, figsize=(12, 4))
for axes, (name, vectors) in zip(columns, spaces.items(), strict=True):
    tsne = TSNE(perplexity=min(30, len(tsne_windows) / 4), method="exact", random_state=0)
    points = tsne.fit_transform(vectors)
    for label, color in zip(in_reading_order(split.classes), plt.cm.Paired.colors, strict=True):
        class_points = points[tsne_windows.labels == split.classes.index(label)]
        axes.scatter(*class_points.T, color=color, s=12, label=label)
    axes.set(title=name, xticks=[], yticks=[])
figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
figure.suptitle(f"t-SNE of test windows, shortened training. Data: {DATA_TITLE}")
plt.show()

# %% [markdown]
# ## Exercise 4: put a number on the picture
#
# A t-SNE plot can flatter, so measure the separation in the original space. Return the fraction of
# rows whose nearest *other* row, by Euclidean distance, has the same label.
# `scipy.spatial.distance.cdist` gives every distance at once.


# %%
def compute_neighbor_agreement(vectors, labels):
    """A number from 0 to 1."""
    # BEGIN SOLUTION
    from scipy.spatial.distance import cdist

    distances = cdist(vectors, vectors)
    np.fill_diagonal(distances, np.inf)
    return np.mean(labels[distances.argmin(axis=1)] == labels)
    # END SOLUTION


# %%
with check(4, compute_neighbor_agreement) as your_function:
    from sklearn.neighbors import NearestNeighbors

    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(200, 5))
    labels = rng.integers(3, size=200)
    nearest = NearestNeighbors(n_neighbors=1).fit(vectors).kneighbors()[1][:, 0]
    actual = your_function(vectors, labels)
    expected = np.mean(labels[nearest] == labels)
    assert actual != 1, "Random labels score 1, so each row is finding itself."
    assert np.isclose(actual, expected), f"Expected {expected} on random points, got {actual}."
    for name, vectors in spaces.items():
        print(f"{name}: {your_function(vectors, tsne_windows.labels):.1%} ({DATA_TITLE})")

# %% [markdown]
# ## Which parts matter?
#
# To learn what a part is for, take it out and train again. That is called an *ablation*. The
# paper's ablation removes some of the three views. We add a harsher one: a network of about the
# same size with no convolutions, which gives every sample of the window weights of its own.
#
# **Predict:** put the four networks in order, from best to worst. Then add an ablation of your own
# to the dictionary. `"tscnn"` is the signal and the statistics, and `"fscnn"` is the wavelet bands
# and the statistics.


# %%
def build_dense_model():
    window = keras.Input((2048, 1))
    hidden = layers.Dense(56, activation="relu")(layers.Flatten()(window))
    network = keras.Model(window, classify(hidden, len(split.classes)), name="network")
    return models.join("dense", raw_signal(2048), network)


keras.utils.set_random_seed(SEED)
ablations = {
    "wavelet bands only": models.build("fcnn", 2048, len(split.classes)),
    "signal only": models.build("tcnn", 2048, len(split.classes)),
    "no convolutions": build_dense_model(),
}
for ablation in ablations.values():
    fit(ablation, split.train, recipe, SEED, validation_sets)

test_sets = {"training windows": split.train[::5], "test windows": split.test}
scores = {
    name: {test: accuracy(candidate, windows) for test, windows in test_sets.items()}
    for name, candidate in ({"whole MDCNN": model} | ablations).items()
}
pictures.accuracies(scores, CAPTION)

# %% [markdown]
# Without convolutions, the network memorises its training windows and does clearly worse on
# new ones. It has to learn each strike again at every position.
#
# Removing a view has **no effect that this experiment can show**. The three convolutional networks
# differ by about as much as two seeds of one network do. Change `SEED` and see. On clean recordings
# of these bearings, any one view is enough.

# %% [markdown]
# ## Questions to discuss
#
# 1. Two windows of one recording can be far apart as raw vectors. Why? Which layers correct that?
# 2. Six statistics with no training already separate many classes. What does that say about the
#    task? Which of the six would change if the sensor's gain did?
# 3. Run `network.summary()`. Where are most of the parameters, and what would you change to need
#    fewer?
# 4. Change t-SNE's `random_state` and `perplexity`. What in the picture can you trust?
# 5. The paper says that each view adds about a point. What would you run to test that?
#
# BEGIN SOLUTION
# 1. A shift of a few samples changes every coordinate. A convolution finds a pattern anywhere, and
#    pooling forgets exactly where.
# 2. Each class is one recording with its own loudness, so the task is easy. The mean, maximum,
#    minimum and standard deviation follow the gain; skewness and kurtosis do not.
# 3. In the hidden layer, which has a weight for every position. Pooling over time removes most.
# 4. Which points lie together. The clusters' sizes and the gaps between them mean little.
# 5. Many seeds of each network, on a task that is hard enough to leave room for a gain.
# END SOLUTION
