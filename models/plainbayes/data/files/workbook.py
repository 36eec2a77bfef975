"""The cells of one sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import re
import unicodedata
import zipfile
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np

from plainbayes.data.files.options import spelt
from plainbayes.data.files.raw import RawTable, raw_table
from plainbayes.data.files.source import FileBytes
from plainbayes.data.files.spelling import is_value
from plainbayes.errors import DataError, choices


def read_sheet(source: FileBytes, sheet: str | int | None) -> tuple[RawTable, list[str]]:
    """The chosen sheet, by name or by position from 1, or else the only one with a table."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        if sheet is None:
            names = [
                entry.name
                for entry in book.sheets_metadata
                if entry.typ == calamine.SheetTypeEnum.WorkSheet
                and entry.visible == calamine.SheetVisibleEnum.Visible
            ]
        else:
            names = [_named(sheet, book.sheet_names, source.name)]
        sheets = {name: _read(book, name) for name in names}
    except calamine.CalamineError as error:
        raise DataError(
            f"{source.name} is damaged, locked with a password, or not a workbook ({error}). "
            "Save the table again as .xlsx or CSV."
        ) from None
    filled = {name: raw for name, (raw, _) in sheets.items() if raw.columns}
    tables = [name for name, raw in filled.items() if _is_table(raw)] or list(filled)
    if not tables:
        raise DataError(f"{source.name} is empty.")
    if len(tables) > 1:
        raise DataError(
            f"{source.name} has several sheets: {', '.join(map(repr, filled))}. "
            f"Choose one: {spelt('sheet', 'NAME')}."
        )
    (chosen,) = tables
    raw, notes = sheets[chosen]
    if passed_over := ", ".join(repr(name) for name in filled if name != chosen):
        notes.insert(0, f"Sheet {chosen!r} was read; no table was found in {passed_over}.")
    return raw, notes + _hidden_rows(source.data, chosen)


def _named(sheet: str | int, names: list[str], file: str) -> str:
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    if str(sheet) in names:
        return str(sheet)
    raise DataError(f"{file} has no sheet {sheet!r} (they count from 1). {choices(sheet, names)}")


def _is_table(raw: RawTable) -> bool:
    """Whether some column holds two values, or two columns hold one."""
    return sum(is_value(cell) for line in raw.head(200) for cell in line) >= 2


def _read(book: Any, name: str) -> tuple[RawTable, list[str]]:
    import python_calamine as calamine

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return raw_table([]), []
    lines = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    repeated = []
    for (top, left), (bottom, _) in merged:
        if top < min(bottom, len(lines)) and left < len(lines[top]):
            for line in lines[top + 1 : bottom + 1]:
                line[left] = lines[top][left]
            if type(lines[top][left]) in (int, float):
                repeated.append((top + 1, bottom + 1, _text(lines[top][left])))
    notes = [
        f"A number merged down a column counts in each of its rows, as {value} does in rows "
        f"{first} to {last}. If it is their sum, give each row its own number."
        for first, last, value in sorted(repeated)[:1]
    ]
    stored = np.array([[type(cell) in (int, float) for cell in line] for line in lines])
    raw = raw_table([[_text(cell) for cell in line] for line in lines])
    return replace(raw, lengths=None, stored=stored), notes


def _hidden_rows(data: bytes, sheet: str) -> list[str]:
    """A note on the rows of an .xlsx sheet that a filter hides, which Calamine does not report."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as parts:
            book = ElementTree.fromstring(parts.read("xl/workbook.xml"))
            links = ElementTree.fromstring(parts.read("xl/_rels/workbook.xml.rels"))
            entry = {one.get("name"): one for one in book.iterfind(".//{*}sheet")}[sheet]
            ids = {key.rpartition("}")[2]: value for key, value in entry.items()}
            target = {link.get("Id"): link.get("Target", "") for link in links}[ids["id"]]
            xml = parts.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (zipfile.BadZipFile, KeyError):  # another kind of workbook
        return []
    hidden = re.findall(rb'<row [^>]*hidden="(?:1|true)"', xml) if b' hidden="' in xml else []
    if not hidden:
        return []
    return [
        f"Rows hidden in sheet {sheet!r}, by a filter or by hand, were read like the others: "
        f"{len(hidden):,}. To use only the rows that show, copy them to a new sheet."
    ]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(getattr(cell, "value", cell))  # an error cell has a value such as #DIV/0!
