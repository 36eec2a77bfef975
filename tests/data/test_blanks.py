"""Outcomes whose blanks mean 0."""

import duckdb
import pandas as pd
import polars as pl
import pytest

import plainbayes as pb

SALES = {"net sales": [None, 12.0, None, 30.0, None, 6.0], "refund": [0.0, 1, 0, 2, 0, None]}
ENGINES = {
    "pandas": lambda: pd.DataFrame(SALES),
    "polars": lambda: pl.LazyFrame(SALES),
    "duckdb": lambda: duckdb.from_df(pd.DataFrame(SALES)),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_blanks_that_may_be_zeros_are_told_how_to_be_filled(engine):
    table, filled = ENGINES[engine](), "fill(`net sales`, 0)"
    with pytest.raises(pb.DataError, match="often blank and never 0") as refusal:
        pb.gamma("net sales", table, zeros="hurdle")
    assert filled in str(refusal.value)
    assert filled in " ".join(pb.normal("net sales", table, missing="drop").fit().notes)
    assert pb.normal(filled, table).maximum_likelihood()["mu"] == pytest.approx(8)
    less = pb.normal(f"I({filled} - refund)", table, missing="drop")
    assert less.maximum_likelihood()["mu"] == pytest.approx(39 / 5)
    with pytest.raises(pb.DataError, match=r"\(NaN\)\. Fill it in"):
        pb.normal("refund", table)


@pytest.mark.parametrize("formula", ["fill(refund)", "fill(1, 0)", "`net sales` ~ fill(refund, 0)"])
def test_fill_takes_an_outcome_and_a_number(formula):
    with pytest.raises(pb.FormulaError, match=r"fill\(\)"):
        pb.normal(formula, SALES)
