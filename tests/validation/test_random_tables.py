import numpy as np
import pandas as pd
import pytest

from validation import random_tables
from validation.natural_models import natural_model

ROWS = np.arange(60)
NOISE = np.random.default_rng(0).normal(size=(2, 60))


def table(y, **more):
    return pd.DataFrame({"row": ROWS, "y": y, "the dose": NOISE[0], **more})


@pytest.mark.parametrize(
    ("y", "family"),
    [
        (NOISE[1], "normal"),
        (np.exp(3 * NOISE[1]), "gamma"),
        (ROWS % 5, "poisson"),
        (np.where(ROWS % 2, "Yes", "No"), "binomial"),
        (np.array(["a", "b", "c"])[ROWS % 3], "categorical"),
    ],
)
def test_the_outcome_picks_the_family_and_row_numbers_are_left_out(y, family):
    model = natural_model(table(y))
    assert (model.family, model.formula) == (family, "y ~ `the dose`")


def test_many_repeated_labels_become_a_group_term():
    model = natural_model(table(NOISE[1], ward=[f"w{k % 12}" for k in ROWS]))
    assert model.formula == "y ~ `the dose` + (1 | ward)"


def test_a_trial_agrees_with_statsmodels_and_a_shifted_answer_does_not(tmp_path, monkeypatch):
    data = table(NOISE[0] + NOISE[1])
    model, compare, answers = natural_model(data), random_tables._against_statsmodels, []

    def kept(model, data, answer):
        answers.append(answer)
        return compare(model, data, answer)

    monkeypatch.setattr(random_tables, "_against_statsmodels", kept)
    row = random_tables.trial("made::up", model, data, tmp_path)
    assert (row["ending"], row["message"]) == ("answered", "")
    assert row["gap"] < 0.05
    shifted = compare(model, data.assign(y=data["y"] + 0.3 * NOISE[0]), answers[0])
    assert shifted["gap"] > random_tables.FAR
    assert shifted["gap_at"] == "the dose"
