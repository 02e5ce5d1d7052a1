"""The results that the papers print, which are shown beside ours on the same data set."""

import tomllib
from pathlib import Path

import pandas as pd

_PAPERS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
MDCNN = _PAPERS["mdcnn"]
MLKDCE = _PAPERS["mlkdce"]


def matches_dataset(results: pd.DataFrame, paper: dict) -> bool:
    """Return whether `results` come from the recordings that `paper` (MDCNN or MLKDCE) used."""
    return set(results.data) <= set(paper["data"])
