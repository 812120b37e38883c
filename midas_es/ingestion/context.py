"""Holds the state that all the input files of one run share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.engine.symbols import DataType
from midas_es.ingestion.import_log import ImportLog
from midas_es.ingestion.mapping.config import ColumnMap

_CORRECT_MAP_HINT = Message("import.correct-map-hint", "Correct the map.")


@dataclass
class IngestionContext:
    """The column map, declared types, import log and detected formats of one run."""

    column_map: ColumnMap = field(default_factory=ColumnMap)
    declared_types: Mapping[str, DataType] = field(default_factory=dict)
    import_log: ImportLog = field(default_factory=ImportLog)
    format_name: str | None = None  # The profile that --format forces.
    date_order: str | None = None
    headers_by_table: dict[str, set[str]] = field(default_factory=dict)  # Normalized.
    selection_columns: dict[str, str] = field(default_factory=dict)  # Column names, by key of `[rows]`.

    def validate_column_map(self) -> None:
        """Raise `InputError` if a table's section of the map names a header that no file has.

        An absent header in `[columns]` is only a warning, since that section may be meant for other files.
        """
        for header in (header for header in self.column_map.rows if header not in self.selection_columns):
            raise InputError(
                Message(
                    "import.selection-header-absent",
                    "The map selects rows by `{header}`, but the bills have no such column.",
                    header=header,
                ),
                suggest_name(header, self.headers_by_table.get("bills", ())) or _CORRECT_MAP_HINT,
            )
        sections = self.headers_by_table | {"columns": set().union(*self.headers_by_table.values())}
        for section, file_headers in sections.items():
            for name, headers in self.column_map.headers.get(section, {}).items():
                for header in (
                    header for header in headers if header and normalize_text(header) not in file_headers
                ):
                    problem = Message(
                        "import.mapped-header-absent",
                        "The map gives `{name}` a header, but there is no column `{header}`.",
                        name=name,
                        header=header,
                    )
                    if section != "columns":
                        raise InputError(
                            problem,
                            suggest_name(header, file_headers) or _CORRECT_MAP_HINT,
                        )
                    self.import_log.add_warning(problem)
