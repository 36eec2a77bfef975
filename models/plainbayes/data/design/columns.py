"""The columns of some terms: of full rank, named, and each after those marginal to it."""

import math
from collections import Counter
from itertools import combinations, product
from typing import NamedTuple

import pandas as pd

from plainbayes.data import expressions
from plainbayes.data.design.coding import DesignColumn, Predictor, check_size
from plainbayes.data.expressions import Expression

type _Block = dict[int, bool]  # a term's predictors, and whether each leaves out its reference


def columns_of(
    terms: list[tuple[int, ...]], predictors: tuple[Predictor, ...], rows: int
) -> tuple[DesignColumn, ...]:
    """Each term is given as the positions of its predictors."""
    return _columns(_blocks(terms, predictors, rows), predictors)


def _blocks(
    terms: list[tuple[int, ...]], predictors: tuple[Predictor, ...], rows: int
) -> list[_Block]:
    """Have formulaic choose a coding of full rank, on a stand-in table of one row."""
    terms = sorted({frozenset(term): term for term in terms}.values(), key=len)
    used = sorted({position for term in terms for position in term})
    check_size(rows, _count_columns(terms, predictors), [predictors[i] for i in used])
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


def _columns(blocks: list[_Block], predictors: tuple[Predictor, ...]) -> tuple[DesignColumn, ...]:
    """Name the blocks' columns, and put each after those that are marginal to it."""
    by_shape: dict[_Shape, list[tuple[tuple[int, int], ...]]] = {}
    for block in blocks:
        options = [
            [(i, k) for k in range(predictors[i].width) if not cut or k != predictors[i].reference]
            for i, cut in block.items()
        ]
        for parts in product(*options):
            by_shape.setdefault(_shape(parts, block, predictors), []).append(parts)
    shapes = list(by_shape)
    columns: list[DesignColumn] = []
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
            columns.extend(DesignColumn(_name(p, predictors), p, marginal) for p in by_shape[shape])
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
