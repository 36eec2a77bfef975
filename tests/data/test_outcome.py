"""A computed outcome gives what the same values give as a column."""

import pickle

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb
from plainbayes.cli import main

ENGINES = ["pandas", "polars-lazy", "duckdb", "dask", "parquet", "csv"]
R_BASIS = [
    [0.6356449704142, 0.27958579881657, 0.0207692307692, 0, 0],
    [0.0199704142012, 0.41913214990138, 0.4914529914530, 0.0694444444444, 0],
    [0, 0.00047619047619, 0.0260997732426, 0.3436864269517, 0.629737609329],
]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60).round(3)
    return pd.DataFrame(
        {
            "x": x,
            "y": np.exp(1 + x / 2 + rng.normal(0, 0.3, 60)).round(3),
            "n": rng.integers(1, 9, 60),
            "arm": ["A", "B"] * 30,
            "status": rng.choice(["died", "home", "moved"], 60),
        }
    )


def outcomes(model):
    return model.structure.observations.rows()[model.structure.response.outcome].to_numpy()


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_computes_the_outcome(engine, table, convert):
    given = convert(engine, table)
    for left, right in {
        "log10(y)": np.log10(table.y),
        "y / n - x": table.y / table.n - table.x,
        'I(status != "died" & x > 0)': (table.status != "died") & (table.x > 0),
        "scale(y)": (table.y - table.y.mean()) / table.y.std(),
    }.items():
        model = pb.normal(f"{left} ~ 1", given, by="arm")
        assert model.structure.response.outcome == left
        np.testing.assert_allclose(np.sort(outcomes(model)), np.sort(right * 1.0), atol=1e-12)


@pytest.mark.parametrize("engine", ENGINES)
def test_gaps_are_missing_and_bad_values_are_never_dropped(engine, table, convert):
    table.loc[3, ["y", "status"]] = None
    given = convert(engine, table)
    for left in ('I(status == "died")', "I(y > 2)"):
        with pytest.raises(pb.DataError, match="missing"):
            pb.binomial(left, given)
        assert pb.binomial(left, given, missing="drop").structure.observations.count == 59
    with pytest.raises(pb.FormulaError, match="no row has 'dead'"):
        pb.binomial('I(status == "dead")', given, missing="drop")
    table.loc[5, "y"] = -1
    where = "row 5" if engine == "pandas" else "the row with y = -1"
    for left in ("log(y)", "I(log(y) > 1)"):
        with pytest.raises(pb.DataError, match=f"{where}.*above 0"):
            pb.normal(left, convert(engine, table), missing="drop")


def test_dropped_rows_do_not_count(table):
    table.loc[0, ["x", "y"]] = np.nan, 0
    assert len(outcomes(pb.normal("log(y) ~ x", table, missing="drop"))) == 59
    assert outcomes(pb.normal("scale(y) ~ x", table, missing="drop")).mean() == pytest.approx(0)


def test_a_column_of_that_name_wins(table):
    model = pb.normal("log(y) ~ x", table.assign(**{"log(y)": table.n}))
    assert (outcomes(model) == table.n).all()
    assert not model.structure.notes


def test_a_files_text_is_compared_as_written(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "ill,code,ok,to\nyes,01,TRUE,Kent\nno,1,FALSE,kent\nyes,01,TRUE,York\n"
    )
    for left in ('I(ill == "yes")', 'I(code == "01")', "I(ok == True)", 'I(to != "kent")'):
        assert outcomes(model := pb.binomial(left, path)).tolist() == [1, 0, 1]
    assert "both 'Kent' and 'kent'" in repr(model)


def test_the_outcome_has_no_second_role(table):
    with pytest.raises(pb.InputError, match="status is the outcome"):
        pb.binomial('I(status == "died")', table, by="status")
    with pytest.raises(pb.InputError, match="y is the outcome"):
        pb.normal("log(y) ~ x", table, formulas={"sigma": "y"})
    with pytest.raises(pb.InputError, match="is the outcome"):
        pb.normal("log(y)", table).fit().check(along="y")


def test_a_logarithm_is_noted_and_not_compared_with_the_amount(table):
    logged = pb.normal("log(y) ~ x", table, priors="jeffreys").fit()
    assert logged["x"].mean() == pytest.approx(np.polyfit(table.x, np.log(table.y), 1)[0])
    assert "log scale" in repr(logged) and "pb.lognormal" in repr(logged)
    with pytest.raises(pb.DataError, match=r"not on one scale.*pb\.lognormal"):
        pb.compare(logged, pb.normal("y ~ x", table).fit())
    assert len(pb.compare(logged, pb.normal("z", {"z": np.log(table.y)}).fit())) == 2


def test_saving_caching_and_advice(table, tmp_path):
    table, path = table.rename(columns={"y": "the y"}), tmp_path / "fit.nc"
    formula = "log(`the y` / n) ~ bs(n, knots=c(4.5))"
    fit = pb.normal(formula, table).fit(file=path, seed=1)
    written = path.stat().st_mtime_ns
    pb.normal(formula, table).fit(file=path, seed=1)
    assert path.stat().st_mtime_ns == written
    fit.save(path, keep=["x"])
    loaded = pb.load(path)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert loaded.notes == fit.notes
    assert loaded.predict({"n": [3]}).mean() == pytest.approx(fit.predict({"n": [3]}).mean())
    for one in (fit, loaded):
        assert f'pb.normal("{formula} + x", data)' in list(one.check(along="x")["advice"])[1]
    changed = pb.normal(formula, table.assign(**{"the y": 2 * table["the y"]}))
    shift = changed.fit(file=path, seed=1)["Intercept"].mean() - fit["Intercept"].mean()
    assert shift == pytest.approx(np.log(2), abs=1e-4)
    spread = pb.normal('I(x * (arm == "A")) ~ n', table, formulas={"sigma": "status"})
    assert repr(pickle.loads(pickle.dumps(spread))) == repr(spread)


def test_pymc_and_idata_hold_the_computed_outcome(table):
    model = pb.normal("I(y / n)", table)
    (observed,) = model.to_pymc().observed_RVs
    np.testing.assert_allclose(model.fit().idata.observed_data[observed.name], table.y / table.n)


def test_the_command_line(table, tmp_path, capsys):
    table.to_csv(path := tmp_path / "a.csv", index=False)
    spline = "bs(log(n), knots=[1.5])"
    words = [f"log(y) ~ {spline}", "--family", "normal", "--prior", f"{spline}=normal(0, 1)"]
    assert main(["fit", str(path), *words]) == 0
    assert "fit it with --family lognormal" in "".join(capsys.readouterr())


@pytest.mark.parametrize("knots", ["[6.5, 2.5]", "c(2.5, 13 / 2)", "(2.5, 6.5)"])
def test_knots_give_the_columns_of_r(knots):
    """R: predict(splines::bs(x, knots = c(6.5, 2.5)), c(1.5, 5, 9.5))."""
    table = {"x": [0, 1, 2, 3, 4.5, 6, 7, 8, 10], "y": [1, 3, 2, 5, 4, 6, 9, 7, 8]}
    (design,) = pb.normal(f"y ~ bs(x, knots={knots})", table).structure.designs
    found = design.matrices(pd.DataFrame({"x": [1.5, 5, 9.5]}), str).fixed[:, 1:]
    np.testing.assert_allclose(found, R_BASIS, atol=1e-9)


@pytest.mark.parametrize(
    ("knots", "message"),
    [("[8]", "not inside the data's range, 1 to 8"), ("[2.1, 2.2, 2.3, 2.4, 2.5]", "1 to 2.3")],
)
def test_knots_need_data_about_them(knots, message, table):
    with pytest.raises(pb.DataError, match=message):
        pb.normal(f"y ~ bs(n, knots={knots})", table)
