"""The commands, code and links in the documentation work."""

import re
import shlex

import pandas as pd
import pytest
from scipy.io import savemat
from support import ROOT

from mdcnn_tf import cli, datasets
from mdcnn_tf.experiments import options

PAGES = [ROOT / "README.md", ROOT / "figures/README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_code_blocks(page, fence):
    return re.findall(rf"{fence}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def extract_commands(page):
    lines = "".join(extract_code_blocks(page, "```sh")).replace("\\\n", " ").splitlines()
    return [
        shlex.split(line, comments=True)
        for line in lines
        if line.startswith(("mdcnn", "python paper_"))
    ]


@pytest.mark.parametrize("name", ["architectures", "reference"])
@pytest.mark.usefixtures("short_epochs")
def test_snippets_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snippets = extract_code_blocks(ROOT / f"docs/{name}.md", "<!-- tested -->\n```python")
    assert snippets
    exec("\n".join(snippets), {})


def test_every_documented_command_is_valid():
    commands = [arguments for page in PAGES for arguments in extract_commands(page)]
    assert len(commands) > 10
    for program, *arguments in commands:
        if program == "mdcnn":
            cli.create_parser().parse_args(arguments)
        else:
            assert (ROOT / arguments[0]).is_file()
            options.parse_options("", arguments[1:])


@pytest.mark.usefixtures("short_epochs")
def test_own_data_tutorial_runs_with_short_training(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = []
    for recording in datasets.load("uestc", source="simulated"):
        group = f"{recording.label[0].upper()}_{recording.condition}"
        (tmp_path / group).mkdir()
        contents = {"Data": recording.signal[:30_000], "SampleFrequency": recording.rate}
        savemat(f"{group}/{group}_1.mat", contents)
        rows.append({"file": f"{group}/{group}_1.mat", "label": recording.label, "group": group})
    savemat("105.mat", contents)
    manifest = pd.DataFrame(rows)
    is_test = manifest.group.str.endswith("1400")
    manifest[~is_test].to_csv("train.csv", index=False)
    manifest[is_test].to_csv("test.csv", index=False)
    for _, *arguments in extract_commands(ROOT / "docs/own-data.md"):
        cli.main(arguments + ["--epochs", "1", "--window", "1024"] * (arguments[0] == "train"))
    stdout = capsys.readouterr().out
    assert "Whole groups were held out" in stdout
    assert '"label": "ball"' in stdout


@pytest.mark.parametrize(
    ("name", "output_path"),
    [
        ("reproduce-a-result", "results/fig8.md"),
        ("diagnose-your-machine", "today.html"),
    ],
)
@pytest.mark.usefixtures("short_epochs", "inline_workers")
def test_tutorial_runs_with_short_training(name, output_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / f"docs/{name}.md"
    for program in extract_code_blocks(page, "```python"):
        (tmp_path / "mine.py").write_text(program)
        exec(program, {})
    for _, *arguments in extract_commands(page):
        if arguments[0] == "paper" and "--replot" not in arguments:
            arguments += ["--data", "simulated", "--quick", "--runs", "1", "--epochs", "1"]
            arguments += ["--tasks", "A->B"] * (arguments[1] == "fig8") + ["--workers", "1"]
        cli.main(arguments + ["--epochs", "1", "--window", "1024"] * (arguments[0] == "train"))
    assert (tmp_path / output_path).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_linked_headings_exist(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        assert anchor in list_anchors(page.parent / path if path else page), f"{path}#{anchor}"
