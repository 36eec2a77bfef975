"""Every kind of table gives what pandas gives."""

import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import plainbayes as pb
from plainbayes.data import cells, observations

LAZY = ["polars-lazy", "duckdb", "dask", "parquet", "csv"]
TYPED = ["polars", "arrow", "polars-lazy", "duckdb", "dask", "parquet"]
ALL = [*TYPED, "csv"]


@pytest.fixture
def table():
    return mixed_table()


def mixed_table():
    rng, n = np.random.default_rng(1), 300
    trials = rng.integers(5, 9, n)
    return pd.DataFrame(
        {
            "g": rng.choice(["a", "b", "01", "1"], n),
            "k": rng.integers(1, 10, n),
            "x": rng.integers(0, 4, n) / 2,
            "n": trials,
            "y": rng.binomial(trials, 0.4),
            "won": rng.random(n) < 0.3,
            "time": rng.uniform(0.5, 2, n),
            "z": rng.normal(10, 2, n),
        }
    )


def seen(model):
    return model.structure.observations


def assert_same_cells(found, expected):
    found, expected = seen(found).cells, seen(expected).cells
    assert found.keys.astype(object).to_numpy().tolist() == (
        expected.keys.astype(object).to_numpy().tolist()
    )
    for name in ("outcome", "size", "count", "squares"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-11)


def assert_same_summary(found, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(found.summary()), pd.DataFrame(expected.summary()))


MODELS = {
    "sums": lambda data: pb.binomial("y", data, trials="n"),
    "sums by": lambda data: pb.poisson("y", data, exposure="time", by=["g", "k"]),
    "truths": lambda data: pb.binomial("won", data, by="g"),
    "scalar trials": lambda data: pb.binomial("y", data, trials=10, by="k"),
    "moments": lambda data: pb.normal("z", data, priors="jeffreys"),
    "moments by": lambda data: pb.normal("z", data, se="time", by="g", priors="flat"),
    "formula": lambda data: pb.normal("z ~ x + C(k) + won", data, priors="jeffreys"),
}


def answers(name, data, new):
    fit = MODELS[name](data).fit("exact", seed=1)
    tables = [pd.DataFrame(one.summary()) for one in (fit, fit.predict(new))]
    return tables, fit.posterior_predictive("expected").mean()


@cache
def answers_of_pandas(name):
    table = mixed_table()
    return answers(name, table, table.head(12).assign(trials=10))


@pytest.mark.parametrize("engine", ALL)
@pytest.mark.parametrize("name", MODELS)
def test_fits_and_forecasts_agree(convert, table, engine, name):
    new = convert(engine, table.head(12).assign(trials=10))
    tables, means = answers(name, convert(engine, table), new)
    expected_tables, expected_means = answers_of_pandas(name)
    for found, expected in zip(tables, expected_tables, strict=True):
        pd.testing.assert_frame_equal(found, expected)
    np.testing.assert_allclose(means, expected_means)


@pytest.mark.parametrize("engine", ALL)
def test_cells_and_default_priors_agree_in_any_row_order(convert, table, engine):
    shuffled = convert(engine, table.sample(frac=1, random_state=2, ignore_index=True))
    for build in (
        lambda data: pb.negative_binomial("y ~ x", data, exposure="n"),
        lambda data: pb.student_t("z", data),
        lambda data: pb.normal("z ~ x + (1 | g)", data),
        lambda data: pb.poisson("y ~ x + offset(log(time))", data),
    ):
        found, expected = build(shuffled), build(table)
        assert_same_cells(found, expected)
        assert repr(found) == repr(expected)


@pytest.mark.parametrize("engine", ALL)
@pytest.mark.parametrize(
    ("column", "value"),
    [("y", 2.5), ("y", -1), ("y", 99), ("y", 1e16), ("y", np.nan), ("n", 7.5), ("g", None)],
)
def test_errors_agree(convert, table, engine, column, value):
    table = table.astype({"y": float, "n": float})
    table.loc[[200, 250], column] = value
    table.loc[100, "y"] = 50  # a fault that is reported later, in a row that comes earlier
    messages = []
    for data in (convert(engine, table), table):
        with pytest.raises(pb.DataError) as caught:
            pb.binomial("y", data, trials="n", by="g")
        messages.append((str(caught.value).split(",")[0], str(caught.value).split("(and ")[1]))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("engine", ALL)
@pytest.mark.parametrize("family", [pb.poisson, pb.normal, pb.negative_binomial])
def test_nulls_and_nan_are_refused_or_dropped(convert, engine, family):
    y, x = [1.0, 2.0, 4.0, 7.0] * 20, [0.5, 0.5, 1.5, 1.5] * 20
    gapped = pa.table({"y": [*y, None, np.nan, 1, 1], "x": [*x, 0.5, 0.5, None, np.nan]})
    data = convert(engine, gapped.to_pandas() if engine in ("dask", "csv") else gapped)
    with pytest.raises(pb.DataError, match=r"^y, .*\(and 1 more\): the value is missing"):
        family("y ~ x", data)
    model = family("y ~ x", data, missing="drop")
    usual = family("y ~ x", {"y": y, "x": x}).structure.notes
    assert model.structure.notes == ("Dropped 4 rows with missing values.", *usual)
    assert_same_cells(model, family("y ~ x", {"y": y, "x": x}))
    assert len(seen(model).rows()) == 80


@pytest.mark.parametrize("engine", TYPED)
def test_long_integer_labels_survive_a_gap(convert, engine):
    data = pa.table({"y": [1, 2, 3], "g": [2**60, 2**60 + 1, None]})
    fit = pb.poisson("y", convert(engine, data), by="g", missing="drop").fit()
    assert fit.variables == [f"rate[{2**60}]", f"rate[{2**60 + 1}]"]


@pytest.mark.parametrize("engine", TYPED)
def test_decimals_are_numbers_and_text_is_not(convert, engine):
    halves = [Decimal("0.5"), Decimal("1.5"), Decimal("1.5"), Decimal("2.5")]
    columns = {"y": [Decimal(k) for k in (1, 2, 4, 3)], "t": halves, "x": halves}
    data = convert(engine, pa.table({**columns, "text": [None, "2", "4", "3"]}))
    plain = pd.DataFrame(columns).astype(float)
    for build in (
        lambda data: pb.poisson("y", data, exposure="t", by="x"),
        lambda data: pb.normal("y ~ x", data, priors="jeffreys"),
    ):
        assert_same_summary(build(data).fit(), build(plain).fit())
    with pytest.raises(pb.DataError, match=r"text, .*'2' is not a number"):
        pb.poisson("text", data, missing="drop")


@pytest.mark.parametrize("engine", TYPED)
@pytest.mark.parametrize("ordered", [True, False])
def test_categories_keep_their_order_and_lose_unused_levels(convert, engine, ordered):
    levels = ["none", "low", "medium", "high"]
    dose = pd.Categorical(["high", "low", "medium"] * 4, levels, ordered=ordered)
    frame = pd.DataFrame({"y": np.arange(12) ** 2, "dose": dose})
    data = convert(engine, frame)
    if ordered and engine == "duckdb":  # an ordered column there is an ENUM
        data = data.project(f"y, dose::ENUM{tuple(levels)} AS dose")
    if ordered and engine.startswith("polars"):
        data = data.with_columns(pl.col("dose").cast(pl.String).cast(pl.Enum(levels)))
    order = levels[1:] if ordered else sorted(levels[1:])
    assert pb.poisson("y", data, by="dose").fit().variables == [f"rate[{x}]" for x in order]
    assert pb.normal("y ~ dose", data).references == {"dose": order[0]}


@pytest.mark.parametrize("engine", ALL)
@pytest.mark.parametrize(
    "names", [("a.b", 'it\'s "n"', "群 1"), ("size", "outcome", "count"), ("key0", "select", "h")]
)
def test_awkward_column_names(convert, table, engine, names):
    y, se, g = names
    data = convert(engine, table[["z", "time", "k"]].set_axis(names, axis=1))
    found = pb.normal(f"`{y}`", data, se=se, by=g, priors="flat")
    expected = pb.normal("z", table, se="time", by="k", priors="flat")
    assert_same_summary(found.fit(), expected.fit())


@pytest.mark.parametrize("engine", ["parquet", "csv", "polars-lazy"])
def test_names_alike_but_for_case_are_never_confused(convert, table, engine):
    data = convert(engine, table[["y", "n"]].set_axis(["y", "Y"], axis=1))
    assert_same_cells(pb.poisson("Y", data), pb.poisson("n", table))
    if engine == "polars-lazy":
        assert_same_cells(pb.binomial("y", data, trials="Y"), pb.binomial("y", table, trials="n"))
    else:
        with pytest.raises(pb.DataError, match="letter case"):
            pb.binomial("y", data, trials="Y")


def test_a_name_that_is_a_pattern():
    frame = pl.DataFrame({"^a$": [1, 2], "a": [50, 60]})
    assert seen(pb.poisson("`^a$`", frame)).cells.outcome.tolist() == [3]
    with pytest.raises(pb.DataError, match="pattern"):
        pb.poisson("`^a$`", frame.lazy())


@pytest.mark.parametrize("engine", TYPED)
@pytest.mark.parametrize("family", [pb.poisson, pb.normal, pb.student_t])
def test_empty_tables(convert, table, engine, family):
    with pytest.raises(pb.DataError, match="no rows"):
        family("y", convert(engine, table.head(0)))
    with pytest.raises(pb.DataError, match="all 3 have missing"):
        family("y", convert(engine, pd.DataFrame({"y": [np.nan] * 3})), missing="drop")


@pytest.mark.parametrize("engine", ALL)
def test_sums_do_not_overflow(convert, engine):
    frame = pd.DataFrame({"small": np.int8(100), "large": np.full(16_384, 2**49 + 2**48)})
    data = convert(engine, frame)
    assert seen(pb.poisson("small", data)).cells.outcome == [1_638_400]
    assert seen(pb.poisson("large", data)).cells.outcome == [2.0**63 + 2.0**62]


@pytest.mark.parametrize("engine", ["pandas", *LAZY])
def test_squares_keep_their_digits(convert, engine):
    rng = np.random.default_rng(3)
    g = np.arange(4000) % 4
    y = np.array([1e9, -1e9, 0, 0.1])[g] + rng.normal(0, 1e-3, 4000) * (g < 3)
    data = convert(engine, pd.DataFrame({"y": y, "g": g}))
    found = seen(pb.normal("y ~ C(g)", data)).cells
    for group in range(4):
        values = [Fraction(value) for value in y[g == group]]
        mean = sum(values) / len(values)
        squares = float(sum((value - mean) ** 2 for value in values))
        assert found.outcome[group] == pytest.approx(float(mean), rel=3e-16, abs=1e-17)
        assert found.squares[group] == pytest.approx(squares, rel=1e-12, abs=0)


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(observations, "SAMPLE_ROWS", 1000)
    position = np.arange(20_000)
    y = np.random.default_rng(4).normal(size=len(position))
    return pd.DataFrame({"y": y, "g": position % 20, "position": position})


@pytest.mark.parametrize("engine", LAZY)
def test_the_sample_is_even_and_the_same_everywhere(convert, sampled, engine):
    model = pb.normal("y", convert(engine, sampled), by="g")
    rows = seen(model).rows("position")
    assert seen(model).count == 20_000
    np.testing.assert_array_equal(rows["y"], seen(model).rows()["y"])
    np.testing.assert_array_equal(rows["y"], sampled["y"][rows["position"].astype(int)])
    other = pb.normal("y", convert("polars-lazy", sampled), by="g")
    np.testing.assert_array_equal(rows["y"], seen(other).rows()["y"])
    # A random sample would put 50 ± 7 rows in each twentieth, by period or by place.
    for parts in (rows["g"], rows["position"] // 1000):
        assert np.abs(np.bincount(parts.astype(int), minlength=20) - 50).max() < 14


def test_default_priors_rest_on_every_row_of_a_lazy_table(convert, sampled):
    lazy, whole = pb.normal("y", convert("duckdb", sampled)), pb.normal("y", sampled)
    assert not lazy.structure.notes
    for ours, theirs in zip(lazy.structure.free, whole.structure.free, strict=True):
        assert ours.prior.arguments == pytest.approx(theirs.prior.arguments)


@pytest.mark.parametrize("engine", ["pandas", *LAZY])
def test_the_fingerprint_follows_every_used_value(convert, sampled, engine):
    def fingerprint(frame):
        return seen(pb.normal("y ~ g", convert(engine, frame))).fingerprint

    nudged, traded = sampled.copy(), sampled.copy()
    nudged.loc[12_345, "y"] = np.nextafter(nudged.loc[12_345, "y"], 9)
    traded.loc[[7, 8], "g"] = [8, 7]
    original = fingerprint(sampled)
    assert fingerprint(sampled.assign(position=0)) == original
    assert len({original, fingerprint(nudged), fingerprint(traded)}) == 3
    if engine != "pandas":
        assert fingerprint(sampled.sample(frac=1, random_state=1, ignore_index=True)) == original


def test_the_fingerprint_is_the_same_in_another_process_with_other_threads(tmp_path):
    path = tmp_path / "table.parquet"
    rng, n = np.random.default_rng(5), 300_000
    frame = pd.DataFrame({"y": rng.normal(size=n), "g": pd.Categorical(rng.choice(["a", "b"], n))})
    frame.to_parquet(path, row_group_size=20_000)
    script = """
import os, sys
path, threads = sys.argv[1:]
os.environ["POLARS_MAX_THREADS"] = threads
import duckdb, polars, plainbayes as pb
connection = duckdb.connect(config={"threads": threads})
for data in connection.read_parquet(path), polars.scan_parquet(path):
    seen = pb.normal("y", data, by="g").structure.observations
    print(seen.fingerprint, seen.rows()["y"].sum(), seen.cells.squares.round(5))
"""
    one, many = (
        subprocess.check_output([sys.executable, "-c", script, path, threads]) for threads in "14"
    )
    assert one == many


@pytest.mark.parametrize("engine", ["pandas", *LAZY])
def test_the_limit_on_cells(convert, table, monkeypatch, engine):
    fetched, fetch = [], cells.to_pandas
    monkeypatch.setattr(cells, "to_pandas", lambda x: fetched.append(fetch(x)) or fetched[-1])
    monkeypatch.setattr(cells, "FEW_CELLS", 10)
    data = convert(engine, table)
    assert len(seen(pb.poisson("y ~ time", data)).cells) == 300
    fetched.clear()
    monkeypatch.setattr(cells, "MOST_CELLS", 299)
    with pytest.raises(pb.LimitError, match="300 distinct rows"):
        pb.poisson("y ~ time", data)
    assert sum(map(len, fetched)) <= 11


def test_a_large_file_keeps_its_notes(convert, tmp_path):
    path = tmp_path / "shares.csv"
    path.write_text("Survey of 2020\n\ng,y\n" + "a,10%\nb,25%\na,5%\n" * 200 + "\nSource: a poll\n")
    notes = " ".join(pb.normal("y", path, se=0.1).structure.notes)
    assert all(part in notes for part in ("Survey of 2020", "percentages", "Source: a poll"))


def test_engine_errors_are_data_errors_wherever_a_query_runs(convert, sampled, tmp_path):
    path = tmp_path / "late.csv"
    path.write_text("y,x\n" + "1,2\n2,3\n" * 400 + "1,12a\n" + "1,2\n" * 200)
    fit = pb.normal("y ~ x", {"y": [1, 2, 4, 3], "x": [1, 2, 3, 4]}, priors="jeffreys").fit()
    for query in (
        lambda: pb.poisson("x", path),
        lambda: seen(pb.poisson("y", path)).rows("x"),
        lambda: fit.predict(path),
    ):
        with pytest.raises(pb.DataError, match="'12a' is not a number"):
            query()
    path = convert("parquet", sampled)
    models = [pb.poisson("g", data) for data in (path, pl.scan_parquet(path))]
    path.unlink()
    for model in models:
        with pytest.raises(pb.DataError):
            seen(model).rows()
        with pytest.raises(pb.DataError):
            _ = seen(model).fingerprint
    with pytest.raises(pb.DataError, match="could not be read"):
        pb.poisson("g", pl.scan_parquet(path))


def test_a_table_that_changes_is_noticed():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT range AS y FROM range(5)")
    model = pb.poisson("y", connection.table("t"))
    connection.execute("INSERT INTO t VALUES (7)")
    with pytest.raises(pb.DataError, match="changed"):
        seen(model).rows()


def test_a_cluster_of_two_worker_processes(convert, sampled):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The scheduler opens a port for HTTP even without a dashboard, so that is on loopback too.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    frame = sampled.assign(y=sampled["y"] * 1e-3 + 1e9, g=sampled["g"].astype(str))
    data = convert("dask", frame)
    alone = seen(pb.normal("y", data, by="g"))
    expected = alone.rows(), alone.fingerprint
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        model = pb.normal("y", data, by="g")
        assert_same_cells(model, pb.normal("y", frame, by="g"))
        pd.testing.assert_frame_equal(seen(model).rows(), expected[0])
        assert seen(model).fingerprint == expected[1]
        with pytest.raises(pb.DataError, match="not a whole number"):
            pb.poisson("y", data)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2
    assert all(done.values())


@pytest.mark.parametrize("engine", TYPED)
@pytest.mark.parametrize("kind", [str, "category"])
def test_yes_and_no_are_one_and_zero(convert, engine, kind):
    frame = pd.DataFrame({"y": ["yes", " No", "TRUE", None] * 400}).astype(kind)
    cells = seen(pb.binomial("y", convert(engine, frame), missing="drop")).cells
    assert (cells.outcome.tolist(), cells.size.tolist()) == ([800], [1200])
    late = pd.DataFrame({"y": ["yes"] * 1500 + ["maybe"]})
    with pytest.raises(pb.DataError, match="is not a number"):
        pb.binomial("y", convert(engine, late))


@pytest.mark.parametrize("engine", ["pandas", "arrow", "polars", "polars-lazy", "parquet"])
def test_half_floats(convert, table, engine):
    narrow = table.astype({"x": np.float16, "y": np.float16})
    for build in (lambda d: pb.poisson("y ~ x", d), lambda d: pb.poisson("y", d, by="x")):
        assert_same_cells(build(convert(engine, narrow)), build(table))


@pytest.mark.parametrize("ordered", [True, False])
def test_arrow_backed_categoricals(convert, ordered):
    dose = pd.Categorical(["high", "low"] * 3, ["low", "high"], ordered=ordered)
    frame = pd.DataFrame({"y": np.arange(6) ** 2, "dose": dose})
    backed = convert("pandas", pa.table(frame))
    for build in (lambda d: pb.poisson("y", d, by="dose"), lambda d: pb.normal("y ~ dose", d)):
        assert_same_cells(build(backed), build(frame))


@pytest.mark.parametrize("engine", ["pandas", *TYPED])
def test_durations_are_refused_with_advice_that_works(convert, engine):
    frame = pd.DataFrame({"y": [1, 2], "t": pd.to_timedelta([36, 12], unit="h")})
    with pytest.raises(pb.DataError, match=r"t holds durations.*pd.Timedelta\(days=1\)"):
        pb.poisson("y", convert(engine, frame), exposure="t")
    days = frame["t"] / pd.Timedelta(days=1)
    assert seen(pb.poisson("y", frame, exposure=days)).cells.size.tolist() == [2]


def test_a_polars_group_by_is_one_table():
    rng = np.random.default_rng(6)
    visits = pl.LazyFrame({"site": rng.integers(0, 60, 5000), "won": rng.random(5000) < 0.3})
    sites = visits.group_by("site").agg(y=pl.col("won").sum(), n=pl.len())
    in_order = sites.sort("site").collect()
    fits = [pb.binomial("y", data, trials="n").fit() for data in (sites, sites, in_order)]
    assert len({seen(fit).fingerprint for fit in fits}) == 1
    assert seen(fits[0]).rows("site")["site"].tolist() == list(range(60))
    assert_same_summary(fits[0].predict(sites), fits[0].predict(in_order))
    assert len(pb.compare({"one": fits[0], "other": fits[1]})) == 2
    backwards = pb.binomial("y", sites.sort("site", descending=True), trials="n")
    assert seen(backwards).rows("site")["site"].tolist() == list(range(59, -1, -1))
