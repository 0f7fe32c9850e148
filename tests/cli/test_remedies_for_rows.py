import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tsrnn import load
from tsrnn._cli import main

DAYS = pd.date_range("2024", periods=60)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(main, line.split())


def test_the_option_that_a_code_asks_for_blanks_it():
    pd.DataFrame({"date": DAYS, "y": np.r_[[27.5] * 57, [-999] * 3]}).to_csv("in.csv", index=False)
    line = "forecast in.csv --max-steps 0"
    assert "--missing-values -999. If it is real, fit with --missing-values none." in run(line).stderr
    assert pd.read_csv(io.StringIO(run(f"{line} --missing-values -999").stdout)).forecast.between(27, 28).all()
    assert not pd.read_csv(io.StringIO(run(f"{line} --missing-values none").stdout)).forecast.between(27, 28).all()


def test_the_option_that_a_late_order_asks_for_adds_it():
    pd.DataFrame({"date": DAYS.repeat(4), "y": 5}).to_csv("in.csv", index=False)
    pd.DataFrame({"date": DAYS[-1:], "y": 3}).to_csv("late.csv", index=False)
    run("fit in.csv --aggregate sum --freq D --max-steps 0 --out m.tsrnn")
    assert "--overlap add" in run("predict m.tsrnn late.csv").stderr
    run("predict m.tsrnn late.csv --overlap add --update-model")
    assert load("m.tsrnn").panel_.values[-2:].tolist() == [20, 23]
