"""Opens the tables of a visit list, and finds their columns."""

from dataclasses import replace
from functools import partial
from pathlib import Path

lazy from python_calamine import CalamineWorkbook, SheetVisibleEnum

from midas_es.ingestion.formats.discovery import iter_raw_tables
from midas_es.ingestion.formats.raw_table import RawTable
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.mapping.headers import match_headers, score_header_row
from midas_es.ingestion.mapping.synonyms import build_synonym_index, normalize_header

# The columns that a visit list has besides those of inspections.
_LIST_HEADERS = build_synonym_index(
    {
        "crew": ["crew", "cuadrilla", "brigada", "equipo", "equipe", "equipa"],
        "stop": ["stop", "parada", "paragem"],
        "planned_date": ["planned_date", "fecha prevista", "data prevista"],
        "reading_found": ["reading_found", "reading", "lectura encontrada", "leitura encontrada"],
        "chosen_as": ["chosen_as"],
        "zone": ["zone", "zona"],
    }
)
_NO_COLUMN_MAP = ColumnMap()  # the workspace's map describes the utility's exports, not these lists
_score_header = partial(score_header_row, table="inspections", column_map=_NO_COLUMN_MAP)


def find_columns(table: RawTable) -> dict[str, tuple[int, int]]:
    """Return the index and the unit's decimal exponent of each known column of `table`."""
    list_columns = {
        name: (column_index, 0)
        for column_index, header in reversed(list(enumerate(table.header)))
        if (name := _LIST_HEADERS.get(normalize_header(header)))
    }
    matches = match_headers(table.header, "inspections", _NO_COLUMN_MAP, (), table.name)
    return list_columns | {
        name: (column_index, match.unit_exponent)
        for name in matches
        for column_index, match in matches[name].items()
    }


def open_tables(path: Path) -> list[RawTable]:
    """Return the tables of `path`. Every sheet of a workbook is one, because each crew may have its own."""
    tables = list(iter_raw_tables(path, _score_header, _NO_COLUMN_MAP))
    if not any(note.id == "format.skipped-sheets" for note in tables[0].format_notes):
        return tables
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        sheet_names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
            and workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).height
        ]
    return [
        replace(table, name=f"{path.name} [{name}]")
        for name in sheet_names
        for table in iter_raw_tables(path, _score_header, ColumnMap(format={"sheet": name}))
    ]
