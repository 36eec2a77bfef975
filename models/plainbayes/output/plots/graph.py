"""The graphical model: what depends on what, with the priors' values."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plainbayes.data.labels import label
from plainbayes.maths.bounds import REAL
from plainbayes.modelling.families.base import Argument
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.priors.parameter import CORRELATION, Parameter, Priors, readable
from plainbayes.modelling.structure import Structure
from plainbayes.output.plots.diagram import GAP, Box, Node, Plate, around, draw, line_up, plate
from plainbayes.quantity.drawing.look import look

MOST_COEFFICIENTS = 3  # with a node each; more share one
MOST_LINES = 8
MOST_ARGUMENTS = 4
_RISE, _SIDE = 40.0, 28.0


@look()
def plot_graph(structure: Structure, *, ax: Axes | None = None) -> Figure:
    """Observed nodes are shaded, given numbers are square, and computed ones are dashed.

    A plate repeats what it holds, for each row or each group.

    >>> import plainbayes as pb
    >>> figure = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).plot_graph()
    >>> "~ beta(4, 4)" in [text.get_text() for text in figure.axes[0].texts]
    True
    """
    priors = {key: _prior(one) for key, one in structure.stated.items()}
    arguments = {
        name: priors.pop(name)
        for name in structure.family.names
        if name in structure.constants and name in priors
    }
    arguments = _as_shown(structure, arguments, priors)
    outcome = _outcome(structure)
    if structure.regressions:
        plates = _with_formulas(structure, outcome, arguments, priors)
    else:
        plates = _without_formulas(structure, outcome, arguments, priors)
    return draw(_ancestry(outcome), plates, ax)


def _as_shown(
    structure: Structure, arguments: dict[str, Node], priors: dict[str, Node]
) -> dict[str, Node]:
    """The hidden arguments, and any intercept that goes with them, become the one that is shown."""
    family = structure.family
    if not family.derived:
        return arguments
    kept = {
        one.name: arguments[one.name]
        for one in family.arguments
        if one.shown and one.name in arguments
    }
    for key, one in structure.stated.items():
        if structure.stand_ins.get(one.name, one.name) in family.stood_in_for:
            del priors[key]
    lines = [f"{len(family.derived)} rising thresholds"]
    if family.first.shares:
        table = Priors(list(structure.stated.values())).table()
        lines = [f"~ {table['prior'].iloc[0]}"]
    return kept | {_derived(structure): Node(_derived(structure), lines)}


def _derived(structure: Structure) -> str:
    return next(iter(structure.family.derived)).partition("[")[0]


def _ancestry(node: Node) -> list[Node]:
    """The node and all that leads to it."""
    earlier = [one for parent in node.parents for one in _ancestry(parent)]
    return list(dict.fromkeys([node, *earlier]))


def _without_formulas(
    structure: Structure, outcome: Node, arguments: dict[str, Node], population: dict[str, Node]
) -> list[Plate]:
    """The arguments stand over the outcome, and a pooled one under its population."""
    family, count, strata = structure.family, structure.observations.count, structure.strata
    inside = [outcome, *outcome.parents]
    plates, core = _plate_of_rows(structure, inside)
    grouped, shared = _merged("parameters", list(arguments.values()), MOST_ARGUMENTS), []
    if structure.pooled:
        lines = [f"~ {structure.pooled.population.title} population"]
        grouped, shared = [Node(family.first.name, lines, parents=[*population.values()])], grouped
    elif family.scale and any(one.prior.per_sigma for one in structure.parameters):
        scale = arguments.get(family.scale.name)
        grouped[0].parents += [scale] if scale else []
    outcome.parents += [*grouped, *shared]
    line_up(grouped, core.top + _RISE - 8, gap=2 * GAP)
    if strata.columns:
        rows = [plate("rows of the group", inside)] if count > len(strata) else []
        title = f"{len(strata):,} groups by {strata.name}"
        plates = [*rows, plate(title, [*inside, *grouped, *rows])]
    if structure.pooled:
        line_up(grouped[0].parents, plates[-1].box.top + _RISE - 8)
        _beside(shared, outcome, plates[-1].box.right)
    return plates


def _with_formulas(
    structure: Structure, outcome: Node, constants: dict[str, Node], priors: dict[str, Node]
) -> list[Plate]:
    """Each regression is a column over the outcome: its linear predictor under its coefficients."""
    regressions = list(structure.regressions.values())
    linear = [_linear(structure, regression) for regression in regressions]
    lines = [_coefficients(regression, priors) for regression in regressions]
    widths = [
        max(sum(map(_room, line)), node.width + 2 * sum(_SIDE + one.width for one in node.parents))
        for node, line in zip(linear, lines, strict=True)
    ]
    for node, centre in zip(linear, _centres(widths), strict=True):
        line_up([node], outcome.box.top + 26 * len(linear), centre)
        _at_left(node)
    outcome.parents += linear
    plates, core = _plate_of_rows(structure, _ancestry(outcome))
    for regression, node, line in zip(regressions, linear, lines, strict=True):
        plates += _stack(regression, line, node.x, core.top + _RISE + 10)
        node.parents += line
    beside = _merged("shapes", list(constants.values()), MOST_COEFFICIENTS)
    _beside(beside, outcome, core.right)
    outcome.parents += beside
    return plates


def _plate_of_rows(structure: Structure, inside: list[Node]) -> tuple[list[Plate], Box]:
    """One row needs no plate. The box is around the nodes and any plate."""
    count = structure.observations.count
    plates = [plate(f"{count:,} rows", inside)] if count > 1 else []
    return plates, around([*(node.box for node in inside), *(one.box for one in plates)])


def _prior(parameter: Parameter) -> Node:
    chosen, bounds = parameter.prior, parameter.bounds
    if chosen.fixed:
        return Node(parameter.name, [f"= {chosen.arguments[0]:.15g}"], "given")
    lines = [f"~ {readable(parameter)}"]
    if bounds != chosen.support and bounds != CORRELATION:
        lines.append(f"from {bounds}" if all(bounds.finite) else f"above {bounds.lower:g}")
    return Node(parameter.name, lines)


def _outcome(structure: Structure) -> Node:
    """The outcome, and at its side its trials, exposure or standard errors if it has them."""
    family, observations, size = structure.family, structure.observations, structure.response.size
    shown = [one for one in family.arguments if one.shown]
    title, arguments = family.title, [_as_argument(structure, one) for one in shown]
    arguments += [_derived(structure)] if family.derived else []
    if len(arguments) > MOST_ARGUMENTS:
        arguments[2:-1] = ["…"]
    if family.size.caps and not size and len(arguments) == 1:
        title = "Bernoulli"
    elif family.size.caps:
        arguments.insert(0, size or "1")
    elif family.size.scales and size:
        arguments[0] += f" × {size}"
    only = observations.rows().iloc[0] if observations.count == 1 and not family.levels else None

    def name(column: str) -> str:
        return column if only is None else f"{column} = {only[column]:.15g}"

    lines = [f"~ {title}({', '.join(arguments)})"]
    if censoring := structure.request.censoring:
        lines += ["some rows censored"] if censoring.is_censored else []
        ends = zip(("below", "above"), censoring.truncated, strict=True)
        lines += [f"truncated {side} at {label(end)}" for side, end in ends if end is not None]
    given = [Node(name(size), role="given")] if size else []
    outcome = Node(name(structure.response.outcome), lines, "observed", given)
    line_up([outcome], 0)
    _at_left(outcome)
    return outcome


def _name(argument: Argument) -> str:
    return f"η[{argument.prefix.removesuffix('~')}]" if argument.prefix else argument.name


def _as_argument(structure: Structure, argument: Argument) -> str:
    """An argument in terms of the node that gives it."""
    name = _name(argument)
    if name == structure.response.known:
        return str(structure.response.size)
    form = structure.constants[name].form if name in structure.constants else None
    return f"√{form.name}" if form and form.power == 2 else name


def _linear(structure: Structure, regression: Regression) -> Node:
    """The linear predictor. Its parent is the columns that it reads."""
    name, link = _name(regression.argument), regression.link
    side = name if link.range == REAL else f"{link.name}({name})"
    observations, listed = structure.observations, _columns(regression)
    formula = parse(regression.text, [*observations.source.columns, *observations.columns.used])
    parts = [formula.predictors, *(one.label for one in regression.design.offsets)]
    terms = " + ".join(filter(None, parts)) or "1"
    if len(listed) > 3:
        listed[3:] = [f"and {len(listed) - 3} more"]
    columns = [Node(", ".join(listed), role="given")] if listed else []
    return Node(name, [f"{side} is linear in", terms], "computed", columns)


def _columns(regression: Regression) -> list[str]:
    design = regression.design
    read = [one.expression.variables for one in (*design.predictors, *design.offsets)]
    read += [group.variables for group in design.groups]
    read += [(term.by,) for term in regression.terms if term.by]
    return list(dict.fromkeys(name for names in read for name in names))


def _coefficients(regression: Regression, priors: dict[str, Node]) -> list[Node]:
    """The fixed coefficients, and then each other term, whose parents are its spreads."""
    terms = []
    for term in regression.groups:
        keys, shape = term.sd_keys, "Normal(0, sd)"
        if len(term.names) > 1:
            keys, shape = [*keys, term.correlation_key], "MultivariateNormal(0, sd, cor)"
        spreads = _merged("spreads", [priors[key] for key in keys], 1)
        terms.append(Node(", ".join(term.names), [f"~ {shape}"], parents=spreads))
    for other in (*regression.curves, *regression.series):
        spreads = _merged("spreads", [priors[one.name] for one in other.parameters], 1)
        terms.append(Node(other.names[0], [f"~ {other.law}"], parents=spreads))
    fixed = [priors[key] for key in regression.fixed.keys if key in priors]
    return [*_merged("coefficients", fixed, MOST_COEFFICIENTS - bool(terms)), *terms]


def _stack(regression: Regression, line: list[Node], centre: float, bottom: float) -> list[Plate]:
    """Set the coefficients in a line, with each other term in a plate under its spreads."""
    counts = [f"{len(term.grouping.levels):,} groups" for term in regression.groups]
    counts += [f"{term.latent[1]:,} curves" for term in regression.curves]
    counts += [f"{term.latent[1]:,} states" for term in regression.series]
    if counts:
        bottom += 14
    for node, offset in zip(line, _centres([_room(node) for node in line]), strict=True):
        line_up([node], bottom, centre + offset)
    plates = []
    for node, count in zip([one for one in line if one.parents], counts, strict=True):
        line_up(node.parents, max(one.box.top for one in line) + _RISE - 8, node.x)
        plates.append(plate(count, [node]))
    return plates


def _room(node: Node) -> float:
    """The width that a node needs, with its parents over it."""
    return max(one.width for one in [node, *node.parents]) + 2 * GAP


def _centres(widths: list[float]) -> list[float]:
    """Of boxes that are set side by side about 0."""
    return [sum(widths[:k]) + (width - sum(widths)) / 2 for k, width in enumerate(widths)]


def _at_left(node: Node) -> None:
    for parent in node.parents:
        parent.x, parent.y = node.box.left - _SIDE - parent.width / 2, node.y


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
        y -= node.height + GAP
