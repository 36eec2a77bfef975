import re

import pandas as pd
import pytest

from analyses import card_game, gaussian

pytestmark = pytest.mark.filterwarnings("error")


def run(analysis, folder):
    analysis.main(["--out", str(folder), "--seed", "2"])
    linked = set(re.findall(r"\]\((.+?)\)", (folder / "README.md").read_text(encoding="utf-8")))
    assert linked == {path.name for path in folder.iterdir()} - {"README.md"}
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def test_the_card_game_gives_the_lectures_numbers(tmp_path):
    tables = run(card_game, tmp_path)
    chance = tables["above_half"].set_index("route")["probability"]
    assert chance[["grid", "exact"]].tolist() == pytest.approx([0.7728132, 0.7727509])
    grid = tables["median_qi"].query("route == 'grid'")
    assert grid["lower"].tolist() == pytest.approx([0.5050505, 0.4343434, 0.2828283])
    simulations = tables["simulations"]
    assert simulations.groupby(["games", "p"]).ngroups == 9
    # A share of 100,000 has a standard error of at most 0.0016.
    assert (simulations["simulated"] - simulations["probability"]).abs().max() < 0.008
    assert tables["predictive"]["posterior"][5] == pytest.approx(0.20579, abs=1e-5)


def test_the_gaussian_model_gives_the_lectures_numbers(tmp_path):
    tables = run(gaussian, tmp_path)
    mu = tables["intervals_95"].query("method == 'exact' and variable == 'mu'").set_index("priors")
    expected = {"uniform": 120.281, "cauchy": 120.375, "brms": 120.449}
    assert mu["lower"].to_dict() == pytest.approx(expected, abs=1e-3)
    assert "student_t(3, 123.02, 4.396)" in tables["priors"]["prior"].tolist()
