"""A model in words."""

from plainbayes.data.labels import label
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.structure import Structure


def describe(structure: Structure) -> str:
    """One sentence on the model and its data."""
    request, role = structure.request, structure.family.size.name
    parts = [f"{structure.family.title} model of {request.formula}"]
    parts += [f"{name} ~ {text}" for name, text in (request.formulas or {}).items()]
    if request.size:
        parts.append(f"with {role}" if request.size == role else f"with {role} {request.size}")
    if request.weights:
        parts.append(f"with weights {request.weights}")
    if request.survey_weights:
        parts.append(f"with survey weights {request.survey_weights}")
    if isinstance(request.cluster, str):
        parts.append(f"clustered by {request.cluster}")
    if request.censoring and request.censoring.truncated != (None, None):
        ends = zip(("below", "above"), request.censoring.truncated, strict=True)
        parts += [f"truncated {side} at {label(end)}" for side, end in ends if end is not None]
    if request.by:
        by = f"by {structure.strata.name} ({len(structure.strata):,} groups)"
        parts.append(f"partly pooled {by}" if request.pool else by)
    if structure.regression:
        parts.append(f"{structure.regression.link.name} link")
    count = structure.observations.count
    return f"{', '.join(parts)}: {count:,} {'row' if count == 1 else 'rows'}."


def mean_label(structure: Structure) -> str:
    """What the outcome's mean measures, in the words of the table's columns."""
    outcome, column = structure.response.outcome, structure.response.size
    size = structure.family.size
    if isinstance(structure.family, Measured):
        return structure.family.label
    if not size.scales:
        return f"mean {outcome}"
    if not column:
        return f"probability of {outcome}" if size.caps else f"{outcome} per row"
    if not size.caps:
        return f"{outcome} per unit of {column}"
    return f"{outcome} per trial" if column == size.name else f"{outcome} as a share of {column}"


def references(structure: Structure) -> dict[str, str]:
    """The reference level of each categorical predictor."""
    return {name: level for one in structure.designs for name, level in one.references.items()}


def reference_note(structure: Structure) -> list[str]:
    """A sentence that names the reference levels, if there are any."""
    levels = ", ".join(f"{name} = {level}" for name, level in references(structure).items())
    return [f"Reference levels: {levels}."] if levels else []
