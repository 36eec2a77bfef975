"""Offsets of a count under the log link are its exposure."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import plainbayes as pb

T = np.array([1000.0, 2000, 1500, 4000, 3000, 5000])
TABLE = pd.DataFrame({"y": [11, 19, 16, 44, 31, 55], "g": list("aaabbb"), "t": T, "e": T / 1000})
TABLE = TABLE.assign(z=np.log(TABLE["e"]), shift=np.log(1e-3))
OFFSETS = ["offset(log(t / 1000))", "offset(z)", "offset(log(t)) + offset(shift)"]


@pytest.fixture(scope="module")
def plain():
    return pb.poisson("y ~ g", TABLE, exposure="e").fit(seed=1)


@pytest.mark.parametrize("offset", OFFSETS)
def test_rates_and_forecasts_are_those_of_exposure(offset, plain, tmp_path):
    fit = pb.poisson(f"y ~ g + {offset}", TABLE).fit(seed=1)
    assert fit.notes == plain.notes
    for one in (fit, pb.load(fit.save(tmp_path / "fit.nc"))):
        for new, options in (
            ({"g": ["a", "b"]}, {"kind": "rate"}),
            (TABLE, {"kind": "rate"}),
            (TABLE, {}),
            ({"g": ["a", "b"]}, {"exposure": 7}),
        ):
            found, expected = (each.predict(new, **options).mean() for each in (one, plain))
            np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("engine", [duckdb.from_df, lambda table: pl.from_pandas(table).lazy()])
@pytest.mark.parametrize("offset", OFFSETS)
def test_lazy_tables_sum_the_exposure_in_their_engine(offset, engine):
    cells = pb.poisson(f"y ~ g + {offset}", engine(TABLE)).structure.cells
    np.testing.assert_allclose(cells.size, [4.5, 12])


def test_a_league_is_that_of_exposure():
    table = TABLE.assign(h=list("uvwxyz"))
    found, expected = (
        pb.poisson(f"y ~ (1 | h){term}", table, exposure=size).sample_prior(seed=1).league()
        for term, size in ((" + offset(z)", None), ("", "e"))
    )
    pd.testing.assert_frame_equal(found, expected)


def test_an_offset_alone_keeps_its_intercept():
    fit = pb.poisson("y ~ offset(z)", TABLE, priors="flat").fit()
    assert fit["Intercept"].exp().mean() == pytest.approx(176 / 16.5, rel=1e-4)
    assert fit.predict(kind="rate").mean() == pytest.approx(176 / 16.5, rel=1e-4)


def test_errors_name_the_offsets_column():
    fit = pb.poisson("y ~ g + offset(log(t / 1000))", TABLE).fit()
    with pytest.raises(pb.DataError, match="Give the column 't'"):
        fit.predict({"g": "a"})
    with pytest.raises(pb.InputError, match="Give it once"):
        fit.predict({"g": "a", "t": 5}, exposure=2)
    gapped = TABLE.assign(t=[np.nan, *T[1:]])
    with pytest.raises(pb.DataError, match="t / 1000, row 0: the value is missing"):
        pb.poisson("y ~ g + offset(log(t / 1000))", gapped)
    model = pb.poisson("y ~ g + offset(log(t / 1000))", gapped, missing="drop")
    assert model.structure.observations.count == 5


def test_an_offset_without_its_logarithm_is_named():
    days = np.array([2, 3, 5, 9, 10, 14])
    table = pd.DataFrame({"y": 4 * days, "g": list("aaabbb"), "days": days})
    assert "mistake for offset(log(days))" in repr(pb.poisson("y ~ g + offset(days)", table))
    assert "mistake" not in repr(pb.poisson("y ~ g + offset(log(exp(days)))", table))
    for times in (4, 100):
        with pytest.raises(pb.DataError, match=r"mistake for offset\(log\(days\)\)"):
            pb.poisson("y ~ g + offset(days)", table.assign(days=times * days))


def test_a_column_of_logs_raises_no_doubt():
    rng = np.random.default_rng(3)
    for spread in [0.1, 1, 3] * 10:
        logs, noise = rng.normal(12, spread, 30), rng.normal(0, 0.5, 30)
        table = {"y": rng.poisson(np.exp(logs + noise - 9)), "z": logs}
        assert "mistake" not in repr(pb.poisson("y ~ offset(z)", table))
