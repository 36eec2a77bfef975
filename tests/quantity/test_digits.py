"""What is shown is never another number."""

import re

import numpy as np
import pytest

import plainbayes as pb
from plainbayes.answers.tables import Answers
from plainbayes.output.words.numbers import Scale
from plainbayes.quantity.digits import NEGLIGIBLE, format_interval, format_number
from plainbayes.quantity.table import Table

NUMBER = re.compile(r"-?\d+\.?\d*(?:e-?\d+)?")


def triples(count):
    """Estimates within intervals of any sign, size and skew."""
    rng = np.random.default_rng(12)
    powers = rng.uniform(-30, 30, (count, 1)) + rng.uniform(-8, 8, (count, 3))
    return np.sort(rng.choice([-1, 1], (count, 3)) * 10**powers)[:, [1, 0, 2]]


def assert_shows(texts, three):
    noise = NEGLIGIBLE * max(min(-three[1], three[2]), 0)
    for text, value in zip(texts, three, strict=True):
        assert float(text) == pytest.approx(value, rel=0.05, abs=noise), (texts, three)


def test_labels_and_sentences_keep_two_digits():
    for three in triples(3000):
        assert_shows(format_interval(*three), three)
        said = Scale(100, "%").about(three, 0.95).replace(",", "")
        said = said.replace(" billion", "e9").replace(" trillion", "e12")
        middle, _, *ends = NUMBER.findall(said)
        assert_shows([middle, *ends], 100 * three)
        assert float(format_number(three[0], 2)) == pytest.approx(three[0], rel=0.05)


def test_tables_keep_two_digits():
    numbers = triples(50)
    plain = Table(numbers, columns=["estimate", "lower", "upper"]).to_cells()[0]
    lifts = Answers(numbers, columns=["lift", "lift_lower", "lift_upper"]).to_cells()[0]
    for three, row, lift in zip(numbers, plain.to_numpy(), lifts["lift"], strict=True):
        assert_shows(row, three)
        assert_shows(NUMBER.findall(lift), 100 * three)


def test_a_lift_with_a_long_interval_is_not_zero():
    table = pb.binomial([0, 1], trials=[100, 110], by=["A", "B"]).fit().decide()
    assert table["lift"][1] == pytest.approx(3.66, abs=0.01)
    assert table.to_cells()[0]["lift"][1].startswith("366%")
