"""The examples in docs/compare-your-model.md work, with shortened training."""

import re
import shlex

import pytest
from support import ROOT, run_cli

from mdcnn_tf import cli, models
from mdcnn_tf.experiments import options, registry
from mdcnn_tf.training import objective

PAGE = (ROOT / "docs/compare-your-model.md").read_text(encoding="utf-8")
*MODEL_EXAMPLES, FINE_TUNING_EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
COMPARISON, SWEEP = re.findall(r"```sh\nmdcnn (.*?)```", PAGE.replace("\\\n", ""), re.DOTALL)
SHORTENING = "--data simulated --fraction 0.02 --epochs 1 --workers 1"


@pytest.fixture(autouse=True)
def user_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("\n\n".join(MODEL_EXAMPLES))


@pytest.mark.usefixtures("inline_workers")
def test_a_model_with_its_own_features_is_trained_and_shown_under_its_title(tmp_path):
    command = COMPARISON.replace("--against mdcnn", "")  # which would need three more runs
    run_cli(*shlex.split(f"{command} {SHORTENING} --runs 1 --tasks A->B --models mine.py:fft"))
    assert "FFT-WDCNN" in (tmp_path / "results/fig8.md").read_text(encoding="utf-8")


def test_the_attention_and_focal_models_take_their_options():
    network = models.build("mine.py:attention", level=2, heads=3).get_layer("network")
    assert "frequency_d2" in network.input
    assert [layer.num_heads for layer in network.layers if hasattr(layer, "num_heads")] == [3]
    network = models.build("mine.py:focal", gamma=1.0).get_layer("network")
    custom = objective.get_custom_training(network)
    assert (custom.customizations, custom.model.loss.gamma) == (("loss",), 1.0)


def test_the_sweep_plans_every_combination():
    arguments = cli.create_parser().parse_args(shlex.split(f"{SWEEP} {SHORTENING}"))
    experiment = registry.load_script(arguments.name)["EXPERIMENT"]
    runs = experiment.create_runs(options.create_options(arguments))
    assert len({repr(run.network_options) for run in runs}) == 4


def test_fine_tuning_learns_the_new_classes(capsys):
    exec(FINE_TUNING_EXAMPLE.replace("steps=100", "steps=30"), {"__name__": "example"})
    assert float(capsys.readouterr().out.split()[-1]) > 0.6
