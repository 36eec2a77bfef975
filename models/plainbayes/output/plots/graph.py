"""The graphical model: what depends on what, with the priors' values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plainbayes.modelling.priors.parameter import CORRELATION, Parameter, readable
from plainbayes.modelling.structures.plain import Grouped
from plainbayes.modelling.structures.pooled import Pooled
from plainbayes.modelling.structures.regression import Regression
from plainbayes.output.plots.diagram import GAP, Node, Plate, around, draw, line_up, plate
from plainbayes.output.plots.look import look

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from plainbayes.model import Model

MOST_COEFFICIENTS = 3  # with a node each; more share one
MOST_LINES = 8
_RISE = 40.0


@look()
def plot_graph(model: Model, *, ax: Axes | None = None) -> Figure:
    """Observed nodes are shaded, given numbers are square, and computed ones are dashed.

    A plate repeats what it holds, for each row or each group.

    >>> import plainbayes as pb
    >>> figure = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).plot_graph()
    >>> "~ beta(4, 4)" in [text.get_text() for text in figure.axes[0].texts]
    True
    """
    structure = model.structure
    family, observations = structure.family, structure.observations
    priors = {key: _prior(one) for key, one in structure.stated.items()}
    others = [priors.pop(key) for key in family.others if key in priors]
    outcome, given = _outcome(model, others)
    line_up([outcome], 0)
    for node in given:
        node.x, node.y = outcome.box.left - 28 - node.width / 2, outcome.y
    inside, outside, plates = [outcome, *given], [*others], []
    if isinstance(structure, Regression):
        location, predictors = _linear(structure, outcome)
        inside += [location, *predictors]
    elif isinstance(structure, Pooled):
        outside.append(
            location := Node(family.location, [f"~ {structure.population.title} population"])
        )
    else:
        outside.append(location := priors.pop(family.location))
    outcome.parents += [location, *others, *given]
    count = observations.count
    if count > 1:
        plates.append(plate(f"{count:,} rows", inside))
    core = around([*(node.box for node in inside), *(one.box for one in plates)])

    if isinstance(structure, Regression):
        outside += _coefficients(structure, priors, location, core.top + _RISE + 10, plates)
        _beside(others, outcome, core.right)
        return draw([*inside, *outside], plates, ax)
    assert isinstance(structure, Grouped)
    pooled = isinstance(structure, Pooled)
    grouped = [location] if pooled else [location, *others]
    if any(one.prior.per_sigma for one in structure.parameters):
        location.parents += others
    line_up(grouped, core.top + _RISE - 8, gap=2 * GAP)
    if structure.request.by:
        label = f"{len(structure.labels):,} groups by {', '.join(structure.request.by)}"
        rows = [plate("rows of the group", inside)] if count > len(structure.labels) else []
        plates = [*rows, plate(label, [*inside, *grouped, *rows])]
    if pooled:
        location.parents = list(priors.values())
        line_up(location.parents, plates[-1].box.top + _RISE - 8)
        _beside(others, outcome, plates[-1].box.right)
        outside += location.parents
    return draw([*inside, *outside], plates, ax)


def _prior(parameter: Parameter) -> Node:
    chosen, bounds = parameter.prior, parameter.bounds
    if chosen.fixed:
        return Node(parameter.name, [f"= {chosen.arguments[0]:.15g}"], "given")
    lines = [f"~ {readable(parameter)}"]
    if bounds != chosen.support and bounds != CORRELATION:
        lines.append(f"from {bounds}" if all(bounds.finite) else f"above {bounds.lower:g}")
    return Node(parameter.name, lines)


def _outcome(model: Model, others: list[Node]) -> tuple[Node, list[Node]]:
    """The outcome, and its trials, exposure or standard errors if it has them."""
    family, observations = model.structure.family, model.structure.observations
    columns, title = observations.columns, family.title
    arguments = [
        family.location,
        *("√variance" if n.name == "variance" else n.name for n in others),
    ]
    if all(family.range.finite):
        arguments = [columns.size or "1", *arguments]
        if not columns.size and not others:
            title, arguments = "Bernoulli", arguments[1:]
    elif columns.size and family.counts:
        arguments[0] += f" × {columns.size}"
    elif columns.size:
        arguments.append(columns.size)
    only = observations.rows().iloc[0] if observations.count == 1 else None

    def name(column: str) -> str:
        return column if only is None else f"{column} = {only[column]:.15g}"

    outcome = Node(name(columns.outcome), [f"~ {title}({', '.join(arguments)})"], "observed")
    return outcome, [Node(name(columns.size), role="given")] if columns.size else []


def _linear(structure: Regression, outcome: Node) -> tuple[Node, list[Node]]:
    """The linear predictor above the outcome, with its columns at its side."""
    name, link = structure.family.location, structure.link.name
    formula = structure.request.formula.partition("~")[2].strip() or "1"
    side = name if link == "identity" else f"{link}({name})"
    location = Node(name, [f"{side} is linear in", formula], "computed")
    line_up([location], outcome.box.top + 26)
    if not (keys := structure.observations.columns.keys):
        return location, []
    listed = [*keys[:3], *[f"and {len(keys) - 3} more"] * (len(keys) > 3)]
    predictors = Node(", ".join(listed), role="given")
    predictors.x, predictors.y = location.box.left - 28 - predictors.width / 2, location.y
    location.parents.append(predictors)
    return location, [predictors]


def _coefficients(
    structure: Regression,
    priors: dict[str, Node],
    location: Node,
    bottom: float,
    plates: list[Plate],
) -> list[Node]:
    """The coefficients in a line, and beside them each group term under its spreads."""
    terms = []
    for term in structure.effects:
        keys = [*term.sd_priors, *[term.correlation_prior] * (len(term.names) > 1)]
        spreads = _merged("spreads", [priors.pop(key) for key in keys], 1)
        shape = "Normal(0, sd)" if len(term.names) == 1 else "MultivariateNormal(0, sd, cor)"
        terms.append(Node(", ".join(term.names), [f"~ {shape}"], parents=spreads))
    line = [
        *_merged("coefficients", list(priors.values()), MOST_COEFFICIENTS - bool(terms)),
        *terms,
    ]
    widths = [max(one.width for one in [node, *node.parents]) for node in line]
    left = -(sum(widths) + 2 * GAP * (len(line) - 1)) / 2
    for node, width in zip(line, widths, strict=True):
        line_up([node], bottom + 14 * bool(terms), left + width / 2)
        left += width + 2 * GAP
    top = max(node.box.top for node in line)
    for node, term in zip(terms, structure.effects, strict=True):
        line_up(node.parents, top + _RISE - 8, node.x)
        plates.append(plate(f"{len(term.term.levels):,} groups", [node]))
    location.parents += line
    return [*line, *(parent for node in terms for parent in node.parents)]


def _merged(name: str, nodes: list[Node], most: int) -> list[Node]:
    """The nodes as they are, or if there are too many, one node that lists them."""
    if len(nodes) <= most:
        return nodes
    lines = [f"{node.name} {', '.join(node.lines)}" for node in nodes]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"and {len(lines) - MOST_LINES + 1:,} more"]
    return [Node(name, lines)]


def _beside(nodes: list[Node], outcome: Node, edge: float) -> None:
    """A column of nodes to the right of the plates."""
    y = outcome.y
    for node in nodes:
        node.x, node.y = edge + 24 + node.width / 2, y
        y += node.height + GAP
