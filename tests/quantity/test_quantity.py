import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from plainbayes.errors import DataError, InputError, UnknownNameError
from plainbayes.maths.distributions.continuous import Beta, Normal, Point
from plainbayes.maths.distributions.counts import Poisson
from plainbayes.maths.distributions.empirical import Atoms, Draws, Simulated
from plainbayes.quantity.foreign import median_qi, mode_hdi
from plainbayes.quantity.quantity import Quantity

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
P = Quantity(["p"], Beta([10], [7]))
ARMS = Quantity(["A", "B", "C"], Beta([2, 3, 4], 5))
VALUES = np.random.default_rng(1).normal([0, 1, 2], size=(500, 3))
SAMPLED = Quantity(
    ["a", "b", "c"],
    Draws(VALUES),
    joint=lambda index, n, seed: VALUES[:n, index],
    notes=["Mind the gap."],
    diagnostics=lambda index: pd.DataFrame({"r_hat": 1.0, "mcse": index + 1.0}, index=index),
)


def test_the_card_game():
    summary = P.median_qi([0.5, 0.8, 0.99])
    assert list(summary) == ["variable", "estimate", "lower", "upper", "width", "mean", "sd"]
    assert summary.estimate.tolist() == pytest.approx([0.5917735] * 3, abs=1e-7)
    assert summary.lower.tolist() == pytest.approx([0.5090661, 0.4345596, 0.2867710], abs=1e-7)
    assert summary.upper.tolist() == pytest.approx([0.6711105, 0.7370846, 0.8528959], abs=1e-7)
    assert P.summary(point="mean").estimate[0] == P.mean() == pytest.approx(10 / 17)
    assert type(P.prob(above=0.5)) is float


def test_rows_go_by_variable_then_width_with_their_diagnostics():
    summary = SAMPLED[["c", "a"]].summary([0.9, 0.5])
    assert summary.variable.tolist() == ["c", "c", "a", "a"]
    assert summary.width.tolist() == [0.9, 0.5, 0.9, 0.5]
    assert summary.mcse.tolist() == [3, 3, 1, 1]
    assert summary.lower[1] == pytest.approx(np.quantile(VALUES[:, 2], 0.25))
    assert "Mind the gap." in repr(SAMPLED["b"])
    assert "Mind the gap." in SAMPLED._repr_html_()


@pytest.mark.parametrize(
    ("distribution", "at", "below", "equal"),
    [
        (Poisson(3), 3, stats.poisson.cdf(2, 3), stats.poisson.pmf(3, 3)),
        (Poisson(3), 0, 0, np.exp(-3)),
        (Draws([[1], [3], [3], [4]]), 3, 0.25, 0.5),
        (Draws([[0.1], [0.3], [0.3], [0.4]]), 0.3, 0.25, 0.5),
        (Atoms(np.linspace(0, 1, 11)[:, None], np.ones((11, 1))), 0.3, 3 / 11, 1 / 11),
        (Point(0), 0, 0, 1),
        (Normal(0, 1), 0, 0.5, 0),
    ],
)
def test_strictness_survives_arithmetic(distribution, at, below, equal):
    x = Quantity(["x"], distribution)
    for y, limit in ((x, at), (x / 10, at / 10), (x * 0.5 - 7, at * 0.5 - 7)):
        assert y.prob(below=limit) == pytest.approx(below)
        assert y.prob(at_most=limit) == pytest.approx(below + equal)
        assert y.prob(above=limit) == pytest.approx(1 - below - equal)
        assert y.prob(at_least=limit) == pytest.approx(1 - below)
        assert y.prob(at_least=limit, at_most=limit) == pytest.approx(equal)
        assert y.prob(above=limit, below=limit) == 0
    assert (-x).prob(above=-at) == pytest.approx(below)


def test_divided_draws_keep_their_ties():
    assert (Quantity(["x"], Draws([[3.0], [0.5]])) / 10).prob(at_most=0.3) == 1


def test_tiny_probabilities_keep_their_digits():
    z, tail = Quantity(["z"], Normal(0, 1)), stats.norm.sf(20) - stats.norm.sf(20.1)
    assert z.prob(above=20, below=20.1) / tail == pytest.approx(1)
    assert z.prob(above=-20.1, below=-20) / tail == pytest.approx(1)
    assert Quantity(["y"], Poisson(100)).prob(below=1) / np.exp(-100) == pytest.approx(1)


def test_many_variables_answer_by_name():
    truth = stats.beta(3, 5)
    assert ARMS.prob(below=0.3)["B"] == pytest.approx(truth.cdf(0.3))
    assert ARMS.sd()["B"] == pytest.approx(truth.std())
    assert ARMS.quantile([0.1, 0.2])["B"].tolist() == pytest.approx(truth.ppf([0.1, 0.2]))
    assert ARMS["B"].density([0.1, 0.2]) == pytest.approx(truth.pdf([0.1, 0.2]))
    assert ARMS[[-1, "A"]].names == ["C", "A"]
    assert [one.names for one in ARMS[1:]] == [["B"], ["C"]]


def test_draws():
    assert P.draws().shape == (4000,)
    assert (ARMS.draws(7, seed=1) == ARMS.draws(7, seed=1)).all()
    assert ARMS.draws(7).shape == (7, 3)
    assert ((2 * SAMPLED[1:] + 1)["c"].draws(9) == 2 * VALUES[:9, 2] + 1).all()
    kept = Quantity(["a", "b", "c"], Draws(VALUES))
    assert (kept.draws() == VALUES).all()
    assert (kept["b"].draws(900, seed=2) == kept.draws(900, seed=2)[:, 1]).all()


def test_arithmetic():
    assert (1 - P).quantile(0.1) == pytest.approx(stats.beta(7, 10).ppf(0.1))
    assert (np.float64(4) * P / 2 + 1).mean() == pytest.approx(1 + 20 / 17)
    assert isinstance((SAMPLED * -10).distribution, Draws)
    assert (SAMPLED * -10).summary().mcse.tolist() == [10, 20, 30]
    assert Quantity(["b"], Normal(0, 1)).exp().mean() == pytest.approx(np.exp(0.5))
    assert SAMPLED.exp()["exp(b)"].mean() == pytest.approx(np.exp(VALUES[:, 1]).mean())
    assert Quantity(["t"], Draws(VALUES[:, :1], moments=5)).exp().mean() == np.inf


def test_simulated_members_are_summarised_in_one_pass(monkeypatch):
    monkeypatch.setattr("plainbayes.maths.arrays.CHUNK_ELEMENTS", 1000)
    calls = []

    def simulate(index):
        calls.append(index.tolist())
        return VALUES[:, index]

    summary = Quantity(["a", "b", "c"], Simulated(simulate, 3, 500)).summary([0.5, 0.9])
    assert calls == [[0, 1], [2]]
    pd.testing.assert_frame_equal(summary, SAMPLED.summary([0.5, 0.9])[list(summary)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.summary(95), "For 95%, give 0.95"),
        (lambda: P.summary(0), "between 0 and 1"),
        (lambda: P.summary(np.nan), "not a number"),
        (lambda: P.summary("0.9"), "not a number"),
        (lambda: P.summary([]), "empty"),
        (lambda: P.summary(point="meen"), "Did you mean 'mean'"),
        (lambda: P.summary(interval="eti"), "qi, hdi"),
        (lambda: P.prob(), "needs a limit"),
        (lambda: P.prob(above=0, at_least=0), "only one"),
        (lambda: P.prob(above=0.6, below=0.4), "two tails"),
        (lambda: P.prob(above=np.nan), "not a number"),
        (lambda: P.quantile(50), "between 0 and 1"),
        (lambda: P.draws(0), "at least 1"),
        (lambda: P.draws(seed=-1), "seed"),
        (lambda: P - P, "Two quantities"),
        (lambda: P / 0, "by 0"),
        (lambda: np.sum(ARMS), "draws"),
        (lambda: np.float64(0.5) < P, "prob"),
        (lambda: P > 0.5, "prob"),
        (lambda: P * np.inf, "finite"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(("key", "message"), [("b", "A, B, C"), (3, "0 to 2"), (True, "A, B, C")])
def test_unknown_variables(key, message):
    with pytest.raises(UnknownNameError, match=message):
        ARMS[key]


def test_anybodys_draws():
    x = VALUES[:, 0]
    chains = x.reshape(4, -1)
    for draws in (x, list(x), pd.Series(x), chains, xr.DataArray(chains, dims=["chain", "draw"])):
        assert median_qi(draws).upper.tolist() == pytest.approx([np.quantile(x, 0.975)])
    array = xr.DataArray(VALUES, {"arm": list("ABC")}, ["draw", "arm"], name="p")
    assert median_qi(array).variable.tolist() == ["p[A]", "p[B]", "p[C]"]
    assert median_qi(array)["mean"].tolist() == pytest.approx(VALUES.mean(0))
    mixed = median_qi(pd.DataFrame({"count": [1, 2], "size": [1.5, 2.5]}))
    assert mixed.estimate.tolist() == [1, 2]
    assert mode_hdi(SAMPLED).notes == ("Mind the gap.",)


@pytest.mark.parametrize(
    "draws",
    [
        [],
        [1, np.nan],
        [1, np.inf],
        [1, None],
        ["1", "2"],
        "abc",
        None,
        3,
        [[1, 2], [3]],
        [1j],
        np.zeros((2, 2, 2)),
        pd.DataFrame(),
        pd.DataFrame({"a": ["x"]}),
        np.ma.masked_equal([1, 2], 1),
        pd.Series([1, None], dtype="Int64"),
        pd.to_datetime(["2020-01-01"]),
    ],
)
def test_bad_draws_are_refused(draws):
    with pytest.raises(DataError):
        median_qi(draws)
