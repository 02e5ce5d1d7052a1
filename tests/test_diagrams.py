"""A network's table of layers and its diagram agree with the built model."""

import keras
import numpy as np
import pytest
from keras import layers
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from mdcnn_tf import InputError, datasets
from mdcnn_tf.experiments import summaries
from mdcnn_tf.experiments.layer_table import describe_layers
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.reporting import diagram, paper_diagrams


@pytest.fixture(scope="module")
def user_network():
    signal = keras.Input((64, 1))
    skip = layers.Conv1D(4, 8, 2, name="conv1")(signal)
    x = layers.MaxPooling1D(3, 1, padding="same", name="pool1")(skip)
    x = layers.DepthwiseConv1D(3, padding="same", dilation_rate=2)(x)
    shared = layers.SeparableConv1D(4, 3, padding="same", name="shared")
    x = layers.Concatenate()([skip, shared(shared(x) + skip), x])
    head = keras.Sequential([layers.Bidirectional(layers.GRU(2)), layers.Dense(3, "softmax")])
    return keras.Model(signal, head(x))


def assert_no_arrow_crosses_a_box(figure):
    (axes,) = figure.axes
    figure.draw_without_rendering()
    boxes = [patch.get_bbox() for patch in axes.patches if isinstance(patch, FancyBboxPatch)]
    arrows = [patch for patch in axes.patches if isinstance(patch, FancyArrowPatch)]
    assert len(arrows) >= len(boxes) - 1 > 0
    # An arrow's path has its line and then its head, which `intersects_bbox` would join.
    lines = [Path(arrow.get_path().to_polygons(closed_only=False)[0]) for arrow in arrows]
    for box in boxes:
        assert box.count_overlaps(boxes) == 1
        interior = box.padded(-0.02)
        assert not any(line.intersects_bbox(interior, filled=False) for line in lines)


def test_table_names_each_operation_of_a_users_network(user_network):
    table = describe_layers(user_network, "mine")
    assert list(table.setting) == [
        "Input",
        "Conv 4 @ 8/2",
        "MaxPool 3/1",
        "DepthwiseConv x1 @ 3/1 dilation 2",
        "SeparableConv 4 @ 3/1",
        "Add",
        "SeparableConv 4 @ 3/1",
        "Concatenate",
        "BiGRU 2 x 2",
        "Dense 3 softmax",
    ]
    assert table.parameters.sum() == user_network.count_params()
    assert table.module.is_unique  # conv1 and pool1 are no block, since a skip leaves between them
    assert table.set_index("setting").inputs["Add"] == "shared conv1"


def test_no_arrow_crosses_a_box_of_a_users_network(user_network):
    assert_no_arrow_crosses_a_box(diagram.draw_network(describe_layers(user_network, "mine")))


@pytest.mark.parametrize(
    ("arguments", "draw_function", "expected_texts"),
    [
        (
            ("mdcnn", 2048, 12, "cwru"),
            paper_diagrams.draw_mdcnn,
            {"Step 5", "DWT db2, level 1", "Frequency-domain feature extraction", "[1286]"},
        ),
        (
            ("mlkdce-pbilstm", 100, 10, "cwru-10"),
            paper_diagrams.draw_mlkdce,
            {"CWT morl", "Multilocation scale module (MLS) with 7x7 kernels", "BiLSTM 2 x 32"},
        ),
    ],
)
def test_paper_diagram_has_the_papers_parts(arguments, draw_function, expected_texts):
    table = summaries.tabulate_network(Options(data="simulated"), *arguments)
    figure = draw_function(table)
    assert expected_texts <= {text.get_text() for text in figure.axes[0].texts}
    assert len(figure.axes[0].lines[0].get_ydata()) == arguments[1]
    assert np.ptp(figure.axes[0].lines[0].get_ydata()) > 0
    assert_no_arrow_crosses_a_box(figure)
    assert draw_function(table.replace({"module": {"logits": "another_layer"}})) is None


def test_diagram_shows_a_labeled_simulation_if_the_download_fails(monkeypatch):
    def load_dataset(name, conditions, source, original_load=datasets.load):
        if source != datasets.SIMULATED:
            raise InputError("no network connection")
        return original_load(name, conditions, source)

    monkeypatch.setattr(datasets, "load", load_dataset)
    table = summaries.tabulate_network(Options(), "mdcnn", 2048, 12, "cwru")
    assert set(table.data) == {"simulated (CWRU-like)"}
    with pytest.raises(InputError, match="no network connection"):
        summaries.tabulate_network(Options(data="cwru"), "mdcnn", 2048, 12, "cwru")


def test_scripts_that_need_a_network_reject_an_estimator():
    with pytest.raises(NotApplicableError, match="svm: this script needs a Keras network"):
        summaries.tabulate_costs(Options(models=["svm"]), (), 2048, 12, 1)
