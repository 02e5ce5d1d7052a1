# %% [markdown]
# # Lab 3: Build MLKDCE-PBiLSTM
#
# This network (Ban, Wang, Wang and Liu, *Sensors* 2021, 21, 3226) reads a scalogram. Its name lists
# its parts. MLKDCE is a **m**ulti-**l**ocation, multi-**k**ernel **d**eep **c**onvolutional
# **e**ncoder. PBiLSTM is a **bi**directional **LSTM** for the **p**rotection of features: the paper
# puts it before the output, so that the order of the features in time is not thrown away. The paper
# gives no layer sizes, so the ones here are this package's reconstruction.
#
# **You will learn to**
# - work out how much of its input a stack of convolutions sees;
# - fuse skip connections and parallel branches with 1 x 1 convolutions;
# - turn an image into a sequence for an LSTM;
# - see what the trained network looks at, and find out which of its parts matter.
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
import numpy as np
from keras import layers, ops

from mdcnn_tf import datasets, models, protocols
from mdcnn_tf.reporting.style import in_reading_order
from mdcnn_tf.training.fit import accuracy, fit
from mdcnn_tf.training.recipes import Recipe

DATA_TITLE = datasets.describe("cwru", SOURCE)
SMOKE_TEST = "MDCNN_TINY_LABS" in os.environ  # just enough training to see that every cell runs
keras.utils.set_random_seed(SEED)

# %% [markdown]
# ## The images
#
# A window here is only 100 samples, or 8 milliseconds. That is too short to show how often a fault
# strikes. It can show how one strike *rings*: at which frequencies, and for how long. A scalogram
# turns that ringing into a shape, and convolutions are good at recognising shapes.
#
# We take the paper's ten classes at a load of 1 hp. We train on one part of each recording, and
# test on another part.

# %%
recordings = load("cwru-10", ["1"], SOURCE)
by_label = {recording.label: recording for recording in recordings}
RATE = recordings[0].rate
sampling = protocols.Sampling(length=100, per_class=7 if SMOKE_TEST else 560, ratio=(6, 0, 1))
split = protocols.strict(recordings, sampling, seed=SEED)

reference_model = models.build("mlkdce-pbilstm", 100, len(split.classes))
feature_model = reference_model.get_layer("features")
reference = reference_model.get_layer("network")

# For the pictures, each window starts 30 samples before a peak.
signals = {label: by_label[label].signal for label in in_reading_order(by_label)}
windows = {label: x[np.abs(x[30:2000]).argmax() :][:100] for label, x in signals.items()}
images = feature_model.predict_on_batch(np.stack(list(windows.values())))
images_by_label = dict(zip(windows, images[..., 0], strict=True))
pictures.scalograms(images_by_label, RATE, f"One strike of each class. Data: {DATA_TITLE}")

# %% [markdown]
# This is the network that you will build. The shapes are (time) x (frequency) x (channels). After
# the stem, only frequency gets shorter. That leaves 12 time steps for the LSTM to read.

# %%
pictures.network(reference)

# %% [markdown]
# ## Exercise 1: the module
#
# The whole encoder is made of one module, used again and again. Its convolution looks for small
# shapes. *Batch normalisation* brings the responses to a standard size, so that the next layer has
# a steady input to learn from. *Swish* keeps the large responses, and pooling keeps the best one
# of each two neighbouring frequencies.
#
# 1. `Conv2D` with `"same"` padding and no bias, named `f"{name}_conv"`;
# 2. `BatchNormalization(momentum=0.9)`, named `f"{name}_norm"`;
# 3. the `"swish"` activation;
# 4. `MaxPooling2D((1, 2), padding="same")`, which halves frequency and leaves time alone.
#
# As in lab 2, the check copies the reference's weights into your layers and expects its output.


# %%
def apply_module(x, filters, kernel, name):
    """The output of one module on the tensor `x`."""
    # BEGIN SOLUTION
    x = layers.Conv2D(filters, kernel, padding="same", use_bias=False, name=f"{name}_conv")(x)
    x = layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x)
    return layers.MaxPooling2D((1, 2), padding="same")(layers.Activation("swish")(x))
    # END SOLUTION


# %%
def slice_reference(first, last):
    """The reference from the input of one layer to the output of another."""
    return keras.Model(reference.get_layer(first).input, reference.get_layer(last).output)


stem_output = slice_reference("stem_conv", "stem_pool")(images)
with check(1, apply_module) as your_function:
    x = keras.Input(stem_output.shape[1:])
    reference_part = slice_reference("k5_m1_conv", "k5_m1_pool")
    assert_same(keras.Model(x, your_function(x, 16, 5, "k5_m1")), reference_part, stem_output)

# %% [markdown]
# ## Exercise 2: kernel sizes
#
# One fault rings briefly, and another for a long time. No single kernel size suits both, so the
# network has three branches, with kernels of 3, 5 and 7. They differ in their *receptive field*:
# how many samples in a row can affect one output value.
#
# Start with a field of 1, and with neighbouring values 1 sample apart. A layer of size $k$ widens
# the field by $k - 1$ times that spacing. Then its stride multiplies the spacing.


# %%
def compute_receptive_field(stack):
    """The field in samples after a list of layers, each given as (size, stride)."""
    # BEGIN SOLUTION
    field = spacing = 1
    for size, stride in stack:
        field += (size - 1) * spacing
        spacing *= stride
    return field
    # END SOLUTION


# %%
STEM = [(8, 4), (2, 2)]  # its convolution and its pooling, along time


def measure_receptive_field(stack):
    """Set one sample at a time to 1, and count the samples that affect the first output."""
    x = np.eye(256, dtype="float32")[:, :, None]
    for size, stride in stack:
        x = ops.max_pool(x, size, stride)
    return np.count_nonzero(x[:, 0])


with check(2, compute_receptive_field) as your_function:
    for stack in ([(3, 1)], [(3, 2), (3, 1)], [*STEM, (5, 1), (5, 1)]):
        actual = your_function(stack)
        expected = measure_receptive_field(stack)
        assert actual == expected, f"{stack} sees {expected} samples, not {actual}."

# %%
KERNELS = (3, 5, 7)
widths = {"stem": measure_receptive_field(STEM)}
widths |= {f"kernel {kernel}": measure_receptive_field([*STEM, (kernel, 1)]) for kernel in KERNELS}
title = f"What the first module of each branch sees of OR7. Data: {DATA_TITLE}"
pictures.fields(windows["OR7"], RATE, widths, title)

# %% [markdown]
# ## Exercise 3: a branch with a fused skip
#
# A deep module sees much, but it has lost some detail on the way. A *skip connection* hands an
# earlier module's output forward, so that the network has both. A 1 x 1 convolution then mixes the
# two sets of channels at each position. With `name = f"k{kernel}"`:
#
# 1. Apply two modules of 16 filters, named `f"{name}_m1"` and `f"{name}_m2"`.
# 2. Max-pool m1's output to the size of m2's, and concatenate their channels, with m2's first.
# 3. Fuse them with a 1 x 1 convolution of 16 filters and Swish, named `f"{name}_C_l"`.
# 4. Finish with a module of 16 filters, named `f"{name}_last"`.


# %%
def apply_branch(x, kernel):
    """The output of one branch on the stem's output `x`."""
    name = f"k{kernel}"
    # BEGIN SOLUTION
    first = apply_module(x, 16, kernel, f"{name}_m1")
    second = apply_module(first, 16, kernel, f"{name}_m2")
    concatenated = layers.Concatenate()([second, layers.MaxPooling2D((1, 2))(first)])
    fused = layers.Conv2D(16, 1, activation="swish", name=f"{name}_C_l")(concatenated)
    return apply_module(fused, 16, kernel, f"{name}_last")
    # END SOLUTION


# %%
with check(3, apply_branch) as your_function:
    x = keras.Input(stem_output.shape[1:])
    for kernel in KERNELS:
        reference_part = slice_reference(f"k{kernel}_m1_conv", f"k{kernel}_last_pool")
        assert_same(keras.Model(x, your_function(x, kernel)), reference_part, stem_output)

# %% [markdown]
# ## Exercise 4: fuse the branches, and read them both ways
#
# A strike has a story: quiet, then a sudden blow, then ringing that dies away. An *LSTM* reads a
# sequence step by step, and remembers what it has read. A *bidirectional* one also reads from the
# end, so at every moment it knows what came before and what comes after.
#
# 1. Concatenate the branches' channels, and fuse them with a 1 x 1 convolution of 32 filters and
#    Swish, named `"C_s"`.
# 2. That tensor is (batch, time, frequency, channel). Reshape it to one vector for each time step.
# 3. Wrap an `LSTM` of 32 units that returns every step in `Bidirectional`, named `"bilstm"`.


# %%
def apply_bilstm(branches):
    """A (batch, time, 64) tensor, from the list of the three branches' outputs."""
    # BEGIN SOLUTION
    x = layers.Conv2D(32, 1, activation="swish", name="C_s")(layers.Concatenate()(branches))
    _, steps, frequencies, channels = x.shape
    x = layers.Reshape((steps, frequencies * channels))(x)
    return layers.Bidirectional(layers.LSTM(32, return_sequences=True), name="bilstm")(x)
    # END SOLUTION


# %%
with check(4, apply_bilstm) as your_function:
    reference_part = slice_reference("kernels", "bilstm")
    branches = [keras.Input(tensor.shape[1:]) for tensor in reference_part.inputs]
    batch = [keras.random.normal((2, *tensor.shape[1:])) for tensor in branches]
    assert_same(keras.Model(branches, your_function(branches)), reference_part, batch)

# %% [markdown]
# ## Which parts matter?
#
# Your parts now match the reference. All that follows them is an average over time and the output
# layer. Next we take parts away, one after another, and train each network from the start. This is
# the slow cell. The training is **shortened** to 6 epochs on 480 windows of each class, where the
# paper has 4800. We test at the training load, and at a load that the networks never saw.
#
# **Predict:** which step down will cost the most accuracy? And what will the new load cost? Then
# add a row of your own: `mlkdce` in `mdcnn_tf/models/mlkdce.py` lists the options.

# %%
CAPTION = f"Shortened training. Data: {DATA_TITLE}"
ONE_BRANCH = {"lstm_units": 0, "kernels": (3,), "skip_from": None}
ABLATIONS = {
    "whole network": {},
    "no BiLSTM": {"lstm_units": 0},
    "and one branch,\nwith no skip": ONE_BRANCH,
    "and no normalisation\nor last module": ONE_BRANCH | {"basic": True},
}
other_load_windows = protocols.strict(load("cwru-10", ["3"], SOURCE), sampling, seed=SEED).test
test_sets = {"1 hp, as trained": split.test, "3 hp": other_load_windows}

trained_models = {}
scores = {}
for name, options in ABLATIONS.items():
    keras.utils.set_random_seed(SEED)
    model = models.build("mlkdce-pbilstm", 100, len(split.classes), network_options=options)
    fit(model, split.train, Recipe(epochs=1 if SMOKE_TEST else 6), SEED)
    trained_models[name] = model
    scores[name] = {test: accuracy(model, windows) for test, windows in test_sets.items()}
pictures.accuracies(scores, CAPTION)

# %% [markdown]
# Only the last step costs much. Batch normalisation and one more module are worth ten points or
# so. The BiLSTM, the extra branches and the skip give **no gain that this experiment can show**,
# although the paper reports one for each. A bigger network is not always a better one.
#
# The new load costs every network more than ten points. Change `SEED`, and see which of these
# findings stay.

# %% [markdown]
# ## What does it look at?
#
# The *saliency* of a pixel says how far the network's answer would move if that pixel changed a
# little. The picture shows it over the scalogram and over the signal, beside the 16 filters of the
# stem. For a saved model of your own, `mdcnn_tf.explain` draws the same picture.
#
# **Predict:** will the network look only where the image is brightest?

# %%
pictures.attention(trained_models["whole network"], by_label["IR7"], split.classes, CAPTION)

# %% [markdown]
# No: the pale parts of the image matter about as much as the bright ones. The frequencies at which
# a bearing does *not* ring also tell the classes apart.

# %% [markdown]
# ## Questions to discuss
#
# 1. Work out the receptive field of each branch after all three of its modules. Which are wider
#    than the image, and what do their outer weights see?
# 2. What can a 1 x 1 convolution do that concatenation alone cannot?
# 3. The outer-race fault strikes about every 112 samples. What does that mean for a window of 100?
# 4. Why does another load cost so much, when the bearings and the sensor are the same?
#
# BEGIN SOLUTION
# 1. 60, 108 and 156 samples. The last two are wider, so their outer weights often see only padding.
# 2. It learns to mix the channels at each position, and makes them fewer for the next layer.
# 3. Some windows hold no strike at all, and none shows the rate of the strikes.
# 4. The network can only have learnt how each recording rings, and the load changes that.
# END SOLUTION
