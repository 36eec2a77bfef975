"""The cells of one sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.errors import DataError, choices
from plainbayes.files.grid import Grid, grid_of
from plainbayes.files.options import spelt
from plainbayes.files.source import Source
from plainbayes.files.spelling import is_value


def read_sheet(source: Source, sheet: str | int | None) -> tuple[Grid, list[str]]:
    """The chosen sheet, by name or by position from 1, or else the only one with a table."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        if sheet is not None:
            return _grid(book, _named(sheet, book.sheet_names, source.name)), []
        grids = {
            entry.name: _grid(book, entry.name)
            for entry in book.sheets_metadata
            if entry.typ == calamine.SheetTypeEnum.WorkSheet
            and entry.visible == calamine.SheetVisibleEnum.Visible
        }
    except calamine.CalamineError as error:
        raise DataError(
            f"{source.name} is damaged, locked with a password, or not a workbook ({error}). "
            "Save the table again as .xlsx or CSV."
        ) from None
    filled = [name for name, grid in grids.items() if grid.columns]
    tables = [name for name in filled if _is_table(grids[name])] or filled
    if not tables:
        raise DataError(f"{source.name} is empty.")
    if len(tables) > 1:
        raise DataError(
            f"{source.name} has several sheets: {', '.join(map(repr, filled))}. "
            f"Choose one: {spelt('sheet', 'NAME')}."
        )
    others = ", ".join(repr(name) for name in filled if name != tables[0])
    notes = [f"Sheet {tables[0]!r} was read; no table was found in {others}."] if others else []
    return grids[tables[0]], notes


def _named(sheet: str | int, names: list[str], file: str) -> str:
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    if str(sheet) in names:
        return str(sheet)
    raise DataError(f"{file} has no sheet {sheet!r} (they count from 1). {choices(sheet, names)}")


def _is_table(grid: Grid) -> bool:
    """Whether some column holds two values, or two columns hold one."""
    return sum(is_value(cell) for line in grid.head(200) for cell in line) >= 2


def _grid(book: Any, name: str) -> Grid:
    import python_calamine as calamine

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return grid_of([])
    lines = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merged:
        # A label merged down a column stands for each of its rows. A number might be their sum.
        if top < len(lines) and left < len(lines[top]) and isinstance(lines[top][left], str):
            for line in lines[top + 1 : bottom + 1]:
                line[left] = lines[top][left]
    stored = np.array([[type(cell) in (int, float) for cell in line] for line in lines])
    grid = grid_of([[_text(cell) for cell in line] for line in lines])
    return replace(grid, lengths=None, stored=stored)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(getattr(cell, "value", cell))  # an error cell has a value such as #DIV/0!
