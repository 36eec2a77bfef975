"""The rows that a forecast is for: read, validated and coded as the fitted rows were."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from plainbayes.answers.new_groups import in_fitted_zones, refuse_misspelt_groups
from plainbayes.data.exposure import Exposure
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import Source, as_source
from plainbayes.data.validation import as_numbers, enforce, refuse_missing, row_namer
from plainbayes.errors import DataError, InputError
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.structure import Structure


def needs_size(structure: Structure, kind: str) -> bool:
    """Whether that kind of forecast depends on a row's trials, exposure or standard error."""
    if isinstance(structure.family, Measured) and structure.response.size:
        return True
    return kind == "outcome" or (kind == "expected" and structure.family.size.scales)


def input_columns(structure: Structure) -> list[str]:
    """The columns of new rows that a forecast can read."""
    columns, exposure = structure.observations.columns, _exposure(structure)
    parts = exposure.variables if exposure else ()
    size = columns.size or structure.family.size.name
    return [name for name in dict.fromkeys([*columns.keys, *parts, size]) if name]


def _exposure(structure: Structure) -> Exposure | None:
    offsets = structure.regression.design.exposure if structure.regression else ()
    return Exposure(offsets) if offsets else None


def new_rows(
    structure: Structure,
    new: object,
    sizes: Mapping[str, object],
    sized: bool,
    also: Sequence[str] = (),
) -> tuple[pd.DataFrame, Rows]:
    """Validate the rows to forecast.

    `sizes` holds any trials=, exposure= or se=, and `also` names columns of labels to bring along.
    """
    family, columns = structure.family, structure.observations.columns
    source, size = _with_size(structure, new, sizes, sized)
    keys = [name for name in columns.keys if name in source.columns]
    if absent := [name for name in columns.keys if name not in (*keys, *structure.groupings)]:
        raise DataError(
            f"The new rows need the column {absent[0]!r}, as in predict({{{absent[0]!r}: [...]}})."
        )
    levels = [name for design in structure.designs for name in design.levels]
    # A file's yes and TRUE must be read as truths again, not kept as text.
    truths = structure.cells.keys.select_dtypes(bool)
    coded = [*columns.labels, *(name for name in levels if name not in truths)]
    labels = [name for name in coded if name in keys]
    labels += [name for name in also if name not in input_columns(structure)]
    frame = to_pandas(source.select([*keys, *([size] if size else []), *also], labels))
    if not len(frame):
        raise DataError("There are no rows to forecast.")
    name_row = row_namer(frame)
    if size:
        frame = frame.assign(**{size: as_numbers(frame, size, name_row).to_numpy()})
    refuse_missing(frame, name_row, "Fill it in, or leave out the row.")
    if size:
        enforce(frame, family.size.rules(size), name_row)
    frame = in_fitted_zones(structure, frame)
    rows = structure.rows(frame)
    if rows.unseen.any():
        refuse_misspelt_groups(structure, frame)
    return frame, replace(rows, size=frame[size].to_numpy()) if size else rows


def _with_size(
    structure: Structure, new: object, sizes: Mapping[str, object], sized: bool
) -> tuple[Source, str | None]:
    """The new rows, and the name of their column of trials, exposure or se if they have one."""
    family, columns = structure.family, structure.observations.columns
    role = family.size.name
    for other in sizes.keys() - {role}:
        raise InputError(f"A {family.title} model has no {other}.")
    size = columns.size or role
    if sizes and not family.size.scales and not columns.size:
        raise InputError("se= needs a model that was given known standard errors.")
    if sizes and (new is None or isinstance(new, Mapping)):
        source = as_source({**(new or {}), size: sizes[role]})
    else:
        source = as_source({} if new is None else new)
        source = source.with_column(size, sizes[role]) if sizes else source
    wanted = size
    if family.size.caps and size in source.columns:
        source = source.with_counts([size])
    if exposure := _exposure(structure):
        own = [name for name in exposure.variables if name not in columns.keys]
        if sizes and set(own) & set(source.columns):
            raise InputError(f"exposure= and {size} both give the exposure. Give it once.")
        absent = [name for name in exposure.variables if name not in source.columns]
        if absent:
            wanted = absent[0]
        elif not sizes:
            source = exposure.added_to(source)
    if size in source.columns:
        # A column named for the role counts too, unless the model passed over one of that name.
        offered = family.size.scales and size not in structure.observations.source.columns
        return source, size if sizes or columns.size or offered else None
    if columns.size and sized:
        raise DataError(
            f"A forecast needs the {role} of the new rows. Give the column {wanted!r}, as "
            f"in predict({{{wanted!r}: [...]}}), or ask for kind='rate'."
        )
    return source, None
