import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plainbayes.data.formula import parse_formula
from plainbayes.errors import FormulaError

MANY = [f"v{i}" for i in range(40)]
COLUMNS = [*"yxzabgn", "dose mg", *MANY]


def spell(terms):
    return " ".join(":".join(factor.label for factor in term) or "1" for term in terms)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a*b", "1 a b a:b"),
        ("a:b + x", "1 x a:b"),
        ("a/b", "1 a a:b"),
        ("(a + b + x)**2 - a:b", "1 a b x a:x b:x"),
        ("(a + b)^9", "1 a b a:b"),
        ("0 + x", "x"),
        ("-1 + x", "x"),
        ("x + -1", "x"),
        ("x - 1 + z", "x z"),
        ("I(x^2) + I(x ** 2)", "1 I(x^2)"),
    ],
)
def test_algebra(right, terms):
    assert spell(parse_formula(f"y ~ {right}", COLUMNS).terms) == terms


def test_group_terms():
    formula = parse_formula("y ~ (x | a/b) + (0 + z || g) + (1 | a:g)", COLUMNS)
    assert [(spell(g.terms), g.variables, g.correlated) for g in formula.groupings] == [
        ("1 x", ("a",), True),
        ("1 x", ("a", "b"), True),
        ("z", ("g",), False),
        ("1", ("a", "g"), True),
    ]
    assert set(formula.variables) == set("xzabg")


def test_only_the_log_of_a_column_is_an_exposure():
    formula = parse_formula("y ~ offset(np.log(n))", COLUMNS)
    assert (formula.exposure, formula.has_predictors) == ("n", False)
    formula = parse_formula("y ~ offset(log(n / 10))", COLUMNS)
    assert (formula.exposure, formula.variables) == (None, ("n",))


@pytest.mark.parametrize(
    "name",
    ["dose mg", 'it\'s "so"', "ｘ", "ｶﾅ（円）", "a`b", "a~b", "(1|g)", "\\", "2020", " x", "."],
)
def test_any_name_works_in_backticks_and_as_the_outcome(name):
    quoted = "`" + name.replace("`", "``") + "`"
    columns = ["y", "x", name]
    assert parse_formula(f"y ~ {quoted} + log({quoted})", columns).variables == (name,)
    assert parse_formula(name, columns).outcome == name
    assert parse_formula(f"{quoted} ~ x", columns).outcome == name
    if name == name.strip():
        assert parse_formula(f"{name} ~ x", columns).outcome == name


@pytest.mark.parametrize("name", ["年齢", "आयु", "ｘ", "Sepal.Length", "class", "2nd", "log", "pi"])
def test_names_in_any_script_work_bare(name):
    assert parse_formula(f"y ~ {name}:log({name})", ["y", "x", name]).variables == (name,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ log(x)**2", r"I\(x\^2\)"),
        ("y ~ x*x", r"I\(x\^2\)"),
        ("y ~ x - z", r"I\(a - b\)"),
        ("y ~ x / 2", r"inside I\(\)"),
        ("y ~ x:0", r"inside I\(\)"),
        ("y ~ x > 2", r"inside I\(\)"),
        ("y ~ x + 1 | g", "own brackets"),
        ("y ~ x * (1 | g)", "on its own"),
        ("y ~ x - offset(z)", "on its own"),
        ("y ~ (1 | g) + (x | g)", "Intercept varies by g twice"),
        ("y ~ (1 | a:b) + (1 | b:a)", "twice"),
        ("y ~ (1 | log(g))", "plain columns"),
        ("y ~ .", "Name the predictors"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ dose mg", "`dose mg`"),
        ("y ~ y", "is the outcome"),
        ("y ~ 0", "nothing to estimate"),
        ("y ~", "missing"),
        ("y ~ x ~ z", "one ~"),
        ("~ x", "must be one column"),
        ("log(y) ~ y", "y is the outcome"),
        ("I(y / z) ~ y + z", "y with z is the outcome"),
        ("C(y) ~ x", "must be one column"),
        ("y + x", "must be one column"),
        ("log(Y) ~ x", "Did you mean 'y'"),
        ("y ~ x[1]", "no meaning"),
        ("y ~ bs(x, knots=[])", "knots are numbers"),
        ("y ~ bs(x, knots=[z])", "knots are numbers"),
        ("y ~ bs(x, knots=c(1, 1.0))", "same knot twice"),
        ("y ~ bs(x, df=4, knots=[1])", "cannot be read"),
        ("cbind(y, n) ~ x", "trials="),
        ("y | trials(n) ~ x", "trials="),
        ("y ~ I(x - np.mean(x))", "not a function"),
        ("y ~ __import__('os')", "not a function"),
        ("y ~ I(x.__class__)", "no column"),
        ("y ~ {x}", "no meaning"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ log(C(x))", "inside another"),
        ("y ~ poly(x, 2.5)", "degree from 1"),
        ("y ~ bs(x)", "df from 3"),
        ("y ~ I(x * 9**9**9)", "not a finite"),
        ("y ~ I(2)", "constant"),
        pytest.param("y ~ " + "(" * 5000 + "x" + ")" * 5000, "deep", id="deep"),
        pytest.param("y ~ I(" + "-" * 5000 + "x)", "too long", id="long"),
        pytest.param("y ~ " + "*".join(MANY), "too far", id="product"),
        pytest.param(f"y ~ ({'+'.join(MANY)})^9", "too far", id="power"),
        pytest.param("y ~ " + "+".join(["(a+b+g+n+x+z)^9"] * 3000), "too far", id="repeats"),
        (None, "is text"),
    ],
)
def test_refusals_say_what_to_write(text, message):
    with pytest.raises(FormulaError, match=message):
        parse_formula(text, COLUMNS)


PIECES = [*"xxzagg0129+++--**:/^|(())~,=<&`'. ", "**", "||", "==", "'b'", "1e999", "df=", "pi"]
PIECES += ["log(", "I(", "C(", "poly(", "bs(", "offset(", "scale(", "reference=", "(1|g)"]
PIECES += ["knots=", "c(", "[", "]", "[1,2]"]
FRAMES = ["y~{}", "y~I({})", "y~(1|{})", "{}~x", "y~bs(x,knots={})"]
SOUP = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(st.text() | st.builds(str.format, st.sampled_from(FRAMES), SOUP))
def test_any_text_gives_a_formula_or_a_formula_error(text):
    try:
        formula = parse_formula(text, COLUMNS)
    except FormulaError as error:
        assert str(error)
    else:
        assert {*formula.outcome_columns, *formula.variables} <= set(COLUMNS)


def test_a_formula_without_terms_does_not_import_formulaic():
    code = (
        "import sys; from plainbayes.data.design import Design;"
        "from plainbayes.data.formula import parse_formula as parse;"
        "parse('y', ['y']); parse('y ~ 1', ['y']); assert 'formulaic' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
