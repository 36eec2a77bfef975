from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import pytest

from plainbayes.data.expressions import Scope, evaluate, learn
from plainbayes.data.formula import parse_formula
from plainbayes.errors import DataError, FormulaError

X = np.array([0.5, 1, 2, 3.5, 4, 7, 8, 11])
TABLE = pd.DataFrame({"x": X, "g": list("abababab")})


def values(term, table=TABLE, weights=None, new=None):
    def rows(frame):
        return Scope(frame, lambda position: f"row {position + 1}", term)

    expression = parse_formula(f"y ~ {term}", ["y", *table]).factors[0].expression
    learnt = learn(expression, rows(table), np.ones(len(table)) if weights is None else weights)
    return evaluate(learnt, rows(table if new is None else new))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("np.log10(x)", np.log10(X)),
        ("I(-x^2 + 2 * x^-1)", -(X**2) + 2 / X),
        ("sin(2 * pi * x / 12)", np.sin(np.pi * X / 6)),
        ("I((x > 2) + (x > 4))", [0, 0, 0, 1, 1, 2, 2, 2]),
        ("I(x > 1 & g != 'a' | x == .5)", [1, 0, 0, 1, 0, 1, 0, 1]),
        ("I(center(log(x))^2)", (np.log(X) - np.log(X).mean()) ** 2),
        ("scale(x * 1e200)", (X - X.mean()) / X.std(ddof=1)),
    ],
)
def test_arithmetic(term, expected):
    np.testing.assert_allclose(values(term), expected)


@pytest.mark.parametrize(
    "term", ["center(x)", "scale(x)", "poly(x, 3)", "bs(x, df=3)", "bs(x, df=6)"]
)
def test_weighted_cells_give_what_formulaic_gives_for_all_rows(term):
    weights = np.array([3, 1, 2, 1, 4, 1, 2, 2])
    whole = pd.DataFrame({"x": np.repeat(X, weights)})
    new = pd.DataFrame({"x": [0.5, 2.2, 9, 11]})
    expected = formulaic.model_matrix(f"0 + {term}", whole).model_spec.get_model_matrix(new)
    found = values(term, weights=weights, new=new).reshape(4, -1)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_polynomial_does_not_depend_on_the_origin():
    shifted = values("poly(x, 5)", pd.DataFrame({"x": X + 1e9}))
    np.testing.assert_allclose(shifted, values("poly(x, 5)"), atol=1e-9)


def test_integers_do_not_wrap_and_decimals_are_numbers():
    assert values("I(x * x)", pd.DataFrame({"x": [2**40]})) == [2.0**80]
    assert values("x", pd.DataFrame({"x": [Decimal("1.5")]})) == [1.5]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("term", "new", "message"),
    [
        ("log(x)", [1, 0], r"log\(x\), row 2: x is 0. A logarithm"),
        ("I(1 / (x - 3))", [3], "row 1: x is 3"),
        ("exp(x)", [1, 1000], "row 2"),
        ("x", [1, np.inf], "row 2: x is inf"),
        ("x", [1, "2"], "row 2: x is '2'. A number is needed"),
        ("x", pd.to_timedelta(["1 day"]), "days since"),
        ("x", pd.to_datetime(["2020-01-01"]), "A number is needed"),
        ("bs(x, 4)", [1, 12], "row 2: x is 12.*0.5 to 11"),
        ("poly(x, 2)", [1e300], "row 1"),
        ("poly(x, 8)", [1], "at least 9 different values"),
        ("bs(x, 8)", [1], "too few different values"),
        ("scale(0 * x)", [1], "at least 2 different values"),
    ],
)
def test_bad_values_are_refused(term, new, message):
    with pytest.raises(DataError, match=message):
        values(term, new=pd.DataFrame({"x": new}))


def test_a_misspelt_label_is_refused():
    with pytest.raises(FormulaError, match="no row has 'B'"):
        values("I(x * (g == 'B'))")
