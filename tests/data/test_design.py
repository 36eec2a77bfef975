import json
from copy import deepcopy

import formulaic
import numpy as np
import pandas as pd
import pytest

from plainbayes.data.design import learn_design
from plainbayes.data.formula import parse_formula
from plainbayes.errors import DataError, FormulaError, LimitError, PlainbayesError, SavedFitError
from plainbayes.output.storage.designs import pack_design, unpack_design

RANDOM = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {name: RANDOM.uniform(1, 2, 120) for name in "xzw"}
    | {"g": list("CAB") * 40, "h": list("uv") * 60, "k": [10, 2, 1, 2, 1] * 24}
).assign(treated=lambda table: table.x > 1.5)


def row(position):
    return f"row {position + 1}"


def design_of(right, table=TABLE, reference=None):
    formula = parse_formula(f"y ~ {right}", ["y", *table])
    return learn_design(formula, table, np.ones(len(table)), reference, row)


def fixed(right, table=TABLE):
    return design_of(right, table).matrices(table, row).fixed


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("1", "Intercept"),
        ("x*h + log(z)", "Intercept x h[v] log(z) x:h[v]"),
        ("C(k) + treated", "Intercept k[2] k[10] treated[True]"),
        ("factor(k,reference=2)", "Intercept k[1] k[10]"),
        ("0 + x + h", "h[u] h[v] x"),
        ("I(x^2) + x", "Intercept x I(x^2)"),
        ("C(h,reference='v') + x + x:h", "Intercept h[u] x x:h[u]"),
        ("I(x>1.2) + poly(z,2)", "Intercept I(x>1.2)[True] poly(z,2)[1] poly(z,2)[2]"),
    ],
)
def test_names(right, names):
    assert design_of(right).names == tuple(names.split())


@pytest.mark.parametrize("right", ["x*g*h", "g:h", "0 + g:h + x:g", "g/x", "(x + z + g + h)**3"])
def test_columns_equal_those_of_formulaic(right):
    expected = formulaic.model_matrix(right, TABLE).rename(columns=lambda s: s.replace("[T.", "["))
    names = list(design_of(right).names)
    assert sorted(names) == sorted(expected.columns)
    np.testing.assert_allclose(fixed(right), expected[names])


@pytest.mark.parametrize(
    "right",
    [
        "x*z*w",
        "x*g*h",
        "0 + x + g",
        "0 + x*h + g",
        "g/x + I(x^2)",
        "g:h + x:g",
        "I(x^3) + I(x^2) + x",
        "poly(x, 2) + I(x^3)",
        "(x + I(x^2)) * g",
        "I(x^2 * z) + x*z + I(x^2)",
        "I(x^2 + z^2) + x + z",
        "center(x) + z + x:z",
    ],
)
def test_residuals_on_marginal_columns_do_not_depend_on_origins(right):
    def residuals(table):
        matrix = fixed(right, table)
        for position, within in enumerate(design_of(right, table).within):
            assert all(other < position for other in within)
            basis = np.linalg.qr(matrix[:, list(within)])[0]
            yield matrix[:, position] - basis @ (basis.T @ matrix[:, position])

    shifted = TABLE.assign(x=TABLE.x + 7, z=TABLE.z - 3, w=TABLE.w + 2)
    np.testing.assert_allclose(list(residuals(shifted)), list(residuals(TABLE)), atol=1e-9)


def test_unrelated_columns_are_not_marginal():
    assert design_of("x*g + z").within == ((), (0,), (0,), (0,), (0,), *[(0, 1, 2, 3)] * 2)


def test_the_reference_is_sorted_first_or_ordered_first_or_chosen():
    ordered = TABLE.assign(g=pd.Categorical(TABLE.g, list("DCBA"), ordered=True))
    assert design_of("g").references == {"g": "A"}
    assert design_of("g", ordered).levels == {"g": ("C", "B", "A")}
    assert design_of("g", reference={"g": "B"}).names == ("Intercept", "g[A]", "g[C]")


def test_groups_are_indexed_and_new_ones_numbered():
    design = design_of("(x | g/h) + (z || k) + offset(2 * z)")
    assert [(group.factor, group.names, group.within) for group in design.groups] == [
        ("g", ("Intercept", "x"), ((), (0,))),
        ("g:h", ("Intercept", "x"), ((), (0,))),
        ("k", ("Intercept",), ((),)),
        ("k", ("z",), ((),)),
    ]
    new = pd.DataFrame({"g": list("ZZYB"), "h": "u", "k": 2.0, "x": 5, "z": 3})
    matrices = design.matrices(new, row)
    assert (matrices.groups[0].index.tolist(), matrices.groups[0].size) == ([4, 4, 3, 1], 5)
    assert matrices.groups[0].columns.tolist() == [[1, 5]] * 4
    assert matrices.groups[2].index.tolist() == [1] * 4
    assert matrices.offset.tolist() == [6] * 4


@pytest.mark.parametrize(
    ("right", "columns", "reference", "error", "message"),
    [
        ("g", {"g": "A"}, None, DataError, "g has only one level"),
        ("(1 | g)", {"g": "A"}, None, DataError, "g has only one level"),
        ("x", {"x": [*range(119), "n/a"]}, None, DataError, "row 120: x is 'n/a'"),
        ("x", {"x": [*map(str, range(119)), "n/a"]}, None, DataError, "row 120: x is 'n/a'"),
        ("x", {"x": ["01/02/2022", "01/03/2022"] * 60}, None, DataError, "day and the month"),
        ("Intercept", {"Intercept": 1.0}, None, FormulaError, "named 'Intercept'"),
        ("g + `g[B]`", {"g[B]": 1.0}, None, FormulaError, "Two coefficients"),
        ("g", {}, {"G": "A"}, FormulaError, "Did you mean 'g'"),
        ("g", {}, {"g": "D"}, FormulaError, "no level 'D'"),
        ("k", {}, {"k": 2}, FormulaError, r"C\(x\)"),
        ("C(g, 'B')", {}, {"g": "C"}, FormulaError, "two reference levels"),
        ("C(x):C(z):C(w)", {}, None, LimitError, r"1,728,000 columns.*\(1 \| x\)"),
    ],
)
def test_refusals(right, columns, reference, error, message):
    with pytest.raises(error, match=message):
        design_of(right, TABLE.assign(**columns), reference)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"g": ["A", "D"], "x": 1, "z": 1}, "row 2: g is 'D'.*A, B, C"),
        ({"g": ["A", None], "x": 1, "z": 1}, "row 2.*missing"),
        ({"g": ["A"], "x": 1e200, "z": 1e200}, "x:z, row 1"),
        ({"g": ["A"], "z": 1}, "needs the column 'x'"),
    ],
)
def test_bad_new_data(new, message):
    with pytest.raises(DataError, match=message):
        design_of("g + x*z").matrices(pd.DataFrame(new), row)


def test_too_many_entries_are_refused():
    with pytest.raises(LimitError, match="1,500 columns for 750,000 rows"):
        design_of("C(k)", pd.DataFrame({"k": np.arange(750_000) % 1500}))


RICH = "scale(x)*g + poly(z, 2) + bs(w, 4) + I(h == 'u') + (x | k) + offset(sqrt(z))"


def test_a_loaded_design_codes_single_rows_as_in_training():
    loaded = unpack_design(json.loads(json.dumps(pack_design(design_of(RICH)))))
    assert loaded == design_of(RICH)
    np.testing.assert_array_equal(loaded.matrices(TABLE[5:6], row).fixed, fixed(RICH)[5:6])
    assert loaded.matrices(TABLE[:0], row).fixed.shape == (0, len(loaded.names))


def test_the_first_saved_format_still_loads():
    x = {"operation": "column", "arguments": [], "text": "x", "numbers": []}
    root = {"operation": "sqrt", "arguments": [x], "text": "", "numbers": []}
    design = {
        "columns": [{"name": "sqrt(x)", "parts": [[0, 0]], "within": []}],
        "predictors": [{"label": "sqrt(x)", "expression": root, "levels": [], "reference": 0}],
        "offsets": [],
        "groups": [{"columns": [{"name": "Intercept", "parts": [], "within": []}]}],
    }
    design["groups"][0] |= {"variables": ["g"], "levels": ["01", "1"]}
    loaded = unpack_design(design)
    matrices = loaded.matrices(pd.DataFrame({"x": [9], "g": ["1"]}), row)
    assert (matrices.fixed.tolist(), matrices.groups[0].index.tolist()) == ([[3]], [1])
    root["operation"] = "load"
    with pytest.raises(SavedFitError):
        unpack_design(design)


def places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize("damage", [None, 99, "polynomial", []])
def test_damage_anywhere_is_refused_or_harmless(damage):
    saved = pack_design(design_of(RICH))
    for parent, key in list(places(saved)):
        kept, parent[key] = parent[key], deepcopy(damage)
        try:
            design = unpack_design(saved)
            assert design.matrices(TABLE[:2], row).fixed.shape == (2, len(design.names))
            assert damage is not None
        except PlainbayesError:
            pass
        parent[key] = kept
