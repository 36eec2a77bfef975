"""Turn a formula and a table into matrices, keeping the training values for new data."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass, replace
from itertools import combinations, product
from typing import Any, NamedTuple, Self, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from plainbayes.data import expressions
from plainbayes.data.expressions import DescribeRow, Expression, Rows, evaluate, learn
from plainbayes.data.formula import Factor, Formula, Grouping, Term
from plainbayes.data.labels import factorize, label, locate
from plainbayes.errors import DataError, FormulaError, LimitError, SavedFitError, choices
from plainbayes.numerics.arrays import Array

MOST_COLUMNS = 2_000
MOST_ENTRIES = 1_000_000_000
FORMAT = 1  # The fields of Design and of its parts are the saved format.


@dataclass(frozen=True)
class Predictor:
    """A factor with its training values. It is categorical if it has levels."""

    label: str
    expression: Expression
    levels: tuple[str, ...] = ()
    reference: int = 0

    @property
    def width(self) -> int:
        return len(self.levels) or self.expression.width


@dataclass(frozen=True)
class Column:
    """A product of `parts`, each a predictor's position and one of its levels or columns.

    `within` lists the earlier columns that are marginal to this one.
    """

    name: str
    parts: tuple[tuple[int, int], ...]
    within: tuple[int, ...]


@dataclass(frozen=True)
class _HasColumns:
    columns: tuple[Column, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column."""
        return tuple(column.name for column in self.columns)

    @property
    def within(self) -> tuple[tuple[int, ...], ...]:
        """For each column, the earlier ones that span what a change of origin adds to it."""
        return tuple(column.within for column in self.columns)


@dataclass(frozen=True)
class GroupTerm(_HasColumns):
    """Effects that vary together between the `levels` of one or more columns."""

    variables: tuple[str, ...]
    levels: tuple[str, ...]

    @property
    def factor(self) -> str:
        """The name of the grouping: `herd`, or `a:b`."""
        return ":".join(self.variables)


@dataclass(frozen=True)
class GroupMatrix:
    """Each row's group, its (n, q) effect columns, and the number of groups, new ones included."""

    index: Array
    columns: Array
    size: int


@dataclass(frozen=True)
class Matrices:
    """The linear predictor is fixed @ beta + offset + the sum of columns * effects[index]."""

    fixed: Array
    offset: Array
    groups: tuple[GroupMatrix, ...]


@dataclass(frozen=True)
class Design(_HasColumns):
    """All that is needed to code any table as the training table was coded."""

    predictors: tuple[Predictor, ...]
    offsets: tuple[Predictor, ...]
    groups: tuple[GroupTerm, ...]

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each categorical predictor, in sorted order."""
        return {item.label: item.levels for item in self.predictors if item.levels}

    @property
    def references(self) -> dict[str, str]:
        """The reference level of each categorical predictor."""
        return {item.label: item.levels[item.reference] for item in self.predictors if item.levels}

    @property
    def dates(self) -> set[str]:
        """The columns that are read as dates, and count in years."""
        return {name for item in self.predictors for name in item.expression.dates}

    def matrices(self, frame: pd.DataFrame, describe_row: DescribeRow) -> Matrices:
        """Code the training cells or new data."""
        needs = [item.expression.variables for item in (*self.predictors, *self.offsets)]
        needs += [group.variables for group in self.groups]
        for name in dict.fromkeys(name for names in needs for name in names):
            if name not in frame.columns:
                raise DataError(f"The formula needs the column {name!r}. {choices(name, frame)}")
            Rows(frame, describe_row, name).refuse(
                frame[name].isna().to_numpy(),
                Expression("column", text=name),
                "The value is missing. Fill it in, or leave the row out.",
            )
        _check_size(len(frame), sum(len(owner.columns) for owner in (self, *self.groups)), ())
        values = [_values(item, Rows(frame, describe_row, item.label)) for item in self.predictors]
        offset = np.zeros(len(frame))
        for item in self.offsets:
            offset += evaluate(item.expression, Rows(frame, describe_row, item.label))

        def fill(columns: tuple[Column, ...]) -> Array:
            matrix = np.ones((len(frame), len(columns)), order="F")
            for column, target in zip(columns, matrix.T, strict=True):
                with np.errstate(all="ignore"):
                    for position, part in column.parts:
                        value = values[position]
                        target *= value == part if value.ndim == 1 else value[:, part]
                if len(column.parts) > 1 and not (finite := np.isfinite(target)).all():
                    raise DataError(
                        f"{column.name}, {describe_row(int(finite.argmin()))}: the product is too "
                        "large to hold. Give the columns in larger units."
                    )
            return matrix

        groups = []
        for group in self.groups:
            index = locate(frame, group.variables, ":", group.levels)
            size = max(len(group.levels), int(index.max(initial=0)) + 1)
            groups.append(GroupMatrix(index, fill(group.columns), size))
        return Matrices(fill(self.columns), offset, tuple(groups))

    def to_json(self) -> dict[str, Any]:
        """Plain dicts, lists, text and numbers."""
        return {"format": FORMAT, "design": json.loads(json.dumps(asdict(self)))}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Rebuild what `to_json` gave, checking every part."""
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise SavedFitError(
                "The saved formula is damaged, or from a later version. Upgrade or fit again."
            )
        try:
            design = _load(cls, saved.get("design"))
            if not _is_sound(design):
                raise ValueError("its parts do not agree")
        except (ValueError, OverflowError, RecursionError) as error:
            raise SavedFitError(f"The saved formula is damaged: {error}. Fit again.") from error
        return design


def learn_design(
    formula: Formula,
    cells: pd.DataFrame,
    weights: Array,
    reference: Mapping[str, object] | None,
    describe_row: DescribeRow,
) -> Design:
    """Learn levels and training values from `cells`, each of which stands for `weights` rows.

    >>> from plainbayes.data.formula import parse_formula
    >>> cells = pd.DataFrame({"year": [1, 2, 3, 4], "area": ["B", "A", "A", "B"]})
    >>> formula = parse_formula("y ~ year * area", ["y", "year", "area"])
    >>> design = learn_design(formula, cells, np.ones(4), None, str)
    >>> design.names
    ('Intercept', 'year', 'area[B]', 'year:area[B]')
    >>> design.within
    ((), (0,), (0,), (0, 1, 2))
    """
    weights = np.asarray(weights, dtype=np.float64)
    # g and C(g) are one predictor when g is text.
    distinct: dict[Predictor, int] = {}
    positions = {}
    for factor in formula.factors:
        predictor = _learn_predictor(factor, Rows(cells, describe_row, factor.label), weights)
        positions[factor] = distinct.setdefault(predictor, len(distinct))
    wanted = [(item.label, item.reference) for item in positions if item.reference is not None]
    predictors = _set_references(list(distinct), wanted, {} if reference is None else reference)

    def code(terms: Sequence[Term]) -> tuple[Column, ...]:
        numbered = [tuple(dict.fromkeys(positions[factor] for factor in term)) for term in terms]
        return _columns(_blocks(numbered, predictors, len(cells)), predictors)

    groups = [
        term
        for group in formula.groupings
        for term in _group_terms(group, code(group.terms), cells)
    ]
    offsets = tuple(
        Predictor(
            item.label, learn(item.expression, Rows(cells, describe_row, item.label), weights)
        )
        for item in formula.offsets
    )
    design = Design(code(formula.terms), predictors, offsets, tuple(groups))
    effects = [f"{name}|{group.factor}" for group in groups for name in group.names]
    for name, count in Counter([*design.names, *effects]).items():
        if count > 1:
            raise FormulaError(
                f"Two coefficients would be named {name!r}. Drop one term, or rename its column."
            )
    _check_size(len(cells), len(design.names) + len(effects), predictors)
    return design


def _learn_predictor(factor: Factor, rows: Rows, weights: Array) -> Predictor:
    as_labels = factor.categorical and factor.expression.operation == "column"
    expression = factor.expression if as_labels else learn(factor.expression, rows, weights)
    plain = expression.operation == "column"
    if not (
        factor.categorical
        or expression.is_test
        or (plain and _is_labels(rows.frame[expression.text]))
    ):
        if expression.width == 1:  # a basis must wait for the check of size
            evaluate(expression, rows)
        return Predictor(factor.label, expression)
    index, levels = factorize(*_label_table(expression, rows), "")
    _require_levels(factor.label, levels)
    if plain and not factor.categorical and rows.frame[expression.text].dtype != "category":
        _refuse_spoilt_numbers(index, levels, expression, rows)
    return Predictor(factor.label, expression, levels)


def _is_labels(values: pd.Series) -> bool:
    kinds = ("string", "boolean", "categorical", "bytes", "interval")
    return pd.api.types.infer_dtype(values) in kinds


def _refuse_spoilt_numbers(
    index: Array, levels: tuple[str, ...], expression: Expression, rows: Rows
) -> None:
    """One "n/a" makes a file's column of measurements text. It must not pass as categories."""
    words = pd.to_numeric(pd.Series(levels), errors="coerce").isna().to_numpy()
    if (~words).sum() > max(10, 4 * words.sum()):
        rule = (
            "Most of the column reads as numbers, and this does not. Correct the row, or write "
            f"C({expression.text}) if the values are categories."
        )
        rows.refuse(words[index], expression, rule)


def _label_table(expression: Expression, rows: Rows) -> tuple[pd.DataFrame, list[str]]:
    if expression.operation == "column":
        return rows.frame, [expression.text]
    return pd.DataFrame({rows.source: evaluate(expression, rows)}), [rows.source]


def _require_levels(name: str, levels: tuple[str, ...]) -> None:
    if len(levels) < 2:
        raise DataError(
            f"{name} has only one level, {''.join(levels)!r}, so there is nothing to compare. "
            "Take it out of the formula."
        )


def _set_references(
    predictors: list[Predictor], wanted: list[tuple[str, str]], reference: Mapping[str, object]
) -> tuple[Predictor, ...]:
    if not isinstance(reference, Mapping):
        raise FormulaError('reference gives a level for each column, as in {"area": "B"}.')
    categorical = {item.label: place for place, item in enumerate(predictors) if item.levels}
    chosen: dict[str, str] = {}
    for name, level in [*wanted, *((name, label(level)) for name, level in reference.items())]:
        if name not in categorical:
            raise FormulaError(
                f"reference names {name!r}, which is not a categorical predictor of the formula. "
                + (choices(name, categorical) if categorical else "C(x) makes a number one.")
            )
        item = predictors[categorical[name]]
        if level not in item.levels:
            raise FormulaError(
                f"{name} has no level {level!r} to be its reference. {choices(level, item.levels)}"
            )
        if chosen.setdefault(name, level) != level:
            raise FormulaError(
                f"{name} is given two reference levels, {chosen[name]!r} and {level!r}. Keep one."
            )
        predictors[categorical[name]] = replace(item, reference=item.levels.index(level))
    return tuple(predictors)


def _group_terms(
    group: Grouping, columns: tuple[Column, ...], cells: pd.DataFrame
) -> list[GroupTerm]:
    levels = factorize(cells, group.variables, ":")[1]
    _require_levels(":".join(group.variables), levels)
    if group.correlated:
        return [GroupTerm(columns, group.variables, levels)]
    return [GroupTerm((replace(item, within=()),), group.variables, levels) for item in columns]


def _values(predictor: Predictor, rows: Rows) -> Array:
    """Level numbers (n,) for a categorical predictor, and columns (n, width) for any other."""
    if not predictor.levels:
        return evaluate(predictor.expression, rows).reshape(len(rows.frame), predictor.width)
    frame, columns = _label_table(predictor.expression, rows)
    index = locate(frame, columns, "", predictor.levels)
    if (unseen := index >= len(predictor.levels)).any():
        level = label(frame[columns[0]].iloc[int(unseen.argmax())])
        rule = (
            "The model was not fitted to that level; only a group term such as (1 | g) predicts "
            f"for new ones. {choices(level, predictor.levels)}"
        )
        rows.refuse(unseen, predictor.expression, rule)
    return index


def _check_size(rows: int, columns: int, predictors: Iterable[Predictor]) -> None:
    if columns <= MOST_COLUMNS and rows * columns <= MOST_ENTRIES:
        return
    advice = "Use fewer terms or rows, or a group term such as (1 | g) for a column of many levels."
    widest = max(predictors, key=lambda item: len(item.levels), default=None)
    if widest and widest.levels:
        advice = (
            f"{widest.label} has {len(widest.levels):,} levels: as the group term "
            f"(1 | {widest.label}) it needs no columns."
        )
    raise LimitError(
        f"The formula needs {columns:,} columns for {rows:,} rows, past the limit of "
        f"{MOST_COLUMNS:,} columns or {MOST_ENTRIES:,} entries. {advice}"
    )


type _Block = dict[int, bool]  # a term's predictors, and whether each leaves out its reference


def _blocks(
    terms: list[tuple[int, ...]], predictors: tuple[Predictor, ...], rows: int
) -> list[_Block]:
    """Have formulaic choose a coding of full rank, on a stand-in table of one row."""
    terms = sorted({frozenset(term): term for term in terms}.values(), key=len)
    used = sorted({position for term in terms for position in term})
    _check_size(rows, _count_columns(terms, predictors), [predictors[i] for i in used])
    if not any(predictors[position].levels for position in used):
        return [dict.fromkeys(term, False) for term in terms]
    import formulaic

    two_levels = pd.Categorical(["a"], categories=["a", "b"])
    table = pd.DataFrame({f"f{i}": two_levels if predictors[i].levels else [1.0] for i in used})
    texts = [":".join(f"f{i}" for i in term) or "1" for term in terms]
    coded = formulaic.Formula(texts, _ordering="none").get_model_matrix(table, output="numpy")
    return [
        {int(part.factor.expr[1:]): part.reduced for part in scoped.factors}
        for term in coded.model_spec.structure
        for scoped in term.scoped_terms
    ]


def _count_columns(terms: list[tuple[int, ...]], predictors: tuple[Predictor, ...]) -> int:
    """A term spans its numeric factors times the contrasts of each subset of its categories."""
    spanned = set()
    for term in terms:
        categories = [position for position in term if predictors[position].levels]
        for size in range(len(categories) + 1):
            spanned |= {frozenset(term).difference(out) for out in combinations(categories, size)}
    widths = [item.width - bool(item.levels) for item in predictors]
    return sum(math.prod(widths[position] for position in span) for span in spanned)


class _Shape(NamedTuple):
    """What decides marginality. x^2 has the powers (x, 0) and (x, 1), so dividing is inclusion."""

    powers: frozenset[tuple[Expression, int]]
    categories: frozenset[int]
    contrasts: frozenset[int]


def _columns(blocks: list[_Block], predictors: tuple[Predictor, ...]) -> tuple[Column, ...]:
    """Name the blocks' columns, and put each after those that are marginal to it."""
    members: dict[_Shape, list[tuple[tuple[int, int], ...]]] = {}
    for block in blocks:
        options = [
            [(i, k) for k in range(predictors[i].width) if not cut or k != predictors[i].reference]
            for i, cut in block.items()
        ]
        for parts in product(*options):
            members.setdefault(_shape(parts, block, predictors), []).append(parts)
    shapes = list(members)
    columns: list[Column] = []
    spans: dict[int, set[int]] = {}

    def place(index: int) -> set[int]:
        """Add a shape's columns, and return their positions with all that is marginal to them."""
        if index not in spans:
            shape = shapes[index]
            within: set[int] = set()
            for other, lower in enumerate(shapes):
                # A factor coded in full sums to 1, so it also stands for the term without it.
                if lower.contrasts <= shape.categories and (
                    lower.powers < shape.powers or (other < index and lower.powers == shape.powers)
                ):
                    within |= place(other)
            start, marginal = len(columns), tuple(sorted(within))
            columns.extend(Column(_name(p, predictors), p, marginal) for p in members[shape])
            spans[index] = within | set(range(start, len(columns)))
        return spans[index]

    for index in range(len(shapes)):
        place(index)
    return tuple(columns)


def _shape(
    parts: tuple[tuple[int, int], ...], block: _Block, predictors: tuple[Predictor, ...]
) -> _Shape:
    degrees: Counter[Expression] = Counter()
    for position, part in parts:
        expression = predictors[position].expression
        if expression.operation == "polynomial":
            degrees.update([*expressions.degrees(expression.arguments[0]).elements()] * (part + 1))
        elif not predictors[position].levels:
            degrees.update(expressions.degrees(expression))
    return _Shape(
        frozenset((base, k) for base, degree in degrees.items() for k in range(degree)),
        frozenset(position for position in block if predictors[position].levels),
        frozenset(position for position, reduced in block.items() if reduced),
    )


def _name(parts: tuple[tuple[int, int], ...], predictors: tuple[Predictor, ...]) -> str:
    def name(item: Predictor, part: int) -> str:
        if item.levels:
            return f"{item.label}[{item.levels[part]}]"
        return f"{item.label}[{part + 1}]" if item.width > 1 else item.label

    return ":".join(name(predictors[i], part) for i, part in parts) if parts else "Intercept"


def _load(kind: Any, value: Any) -> Any:
    """Build a value of an annotated type from JSON, or raise ValueError."""
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        fields = get_type_hints(kind)
        if fields.keys() == value.keys():
            return kind(**{name: _load(fields[name], value[name]) for name in fields})
    elif get_origin(kind) is tuple and isinstance(value, list):
        kinds = get_args(kind)
        if kinds[-1] is Ellipsis:
            kinds = kinds[:1] * len(value)
        return tuple(_load(*pair) for pair in zip(kinds, value, strict=True))
    elif kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    elif kind in (int, str) and type(value) is kind:
        return value
    raise ValueError(f"a part is not a valid {kind.__name__}")


def _is_sound(design: Design) -> bool:
    predictors = (*design.predictors, *design.offsets)
    parts = {(i, k) for i, item in enumerate(design.predictors) for k in range(item.width)}
    return (
        all(expressions.is_learnt(item.expression) for item in design.predictors if not item.levels)
        and all(
            expressions.is_learnt(item.expression, outermost=False)
            for item in (*design.offsets, *(item for item in predictors if item.levels))
        )
        and all(0 <= item.reference < item.width for item in predictors)
        and all(len(set(item.levels)) == len(item.levels) for item in predictors)
        and all(len(set(group.levels)) == len(group.levels) for group in design.groups)
        and all(group.variables and group.levels and group.columns for group in design.groups)
        and all(
            parts.issuperset(column.parts) and all(0 <= i < position for i in column.within)
            for owner in (design, *design.groups)
            for position, column in enumerate(owner.columns)
        )
    )
