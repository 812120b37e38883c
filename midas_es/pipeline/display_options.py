"""Applies the options that change what the reports show, but no score."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from midas_es.common.errors import suggest_name
from midas_es.common.messages import Message, MessageSequence
from midas_es.engine.language.parser import is_identifier
from midas_es.ingestion.mapping.headers import convert_to_identifier, match_header
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.run import PreparedRun
from midas_es.results.models import DisplayOptions, EnergyPrice

_ALWAYS_SHOWN_NAMES = ("customer_id", "zone")


def _resolve_column_name(header: str, input_names: set[str], aliases: Mapping[str, str]) -> str | None:
    """Return the one of `input_names` that `header` has, by itself, by `aliases` or as a synonym."""
    name, match = convert_to_identifier(header), match_header(header, "bills")
    for candidate in name, aliases.get(name):
        if candidate in input_names:
            return candidate
    if match:
        return match.name if match.name in input_names else None
    # `input_names` lacks the columns that are named like a keyword of the rule language.
    return None if is_identifier(name, table_names=TABLE_NAMES) else name


def apply_display_options(
    run: PreparedRun, show_columns: Iterable[str], price: EnergyPrice | None = None
) -> PreparedRun:
    """Return `run` with `show_columns` and `price` in its metadata, and a notice for each unknown column."""
    input_names = {*run.store.column_types["customers"], *run.store.column_types["bills"]}
    aliases = run.store.import_report.column_aliases
    names_by_header = {header: _resolve_column_name(header, input_names, aliases) for header in show_columns}
    notices = tuple(
        MessageSequence(
            Message(
                "notice.unknown-show-column",
                "Neither the bills nor the customers have a column `{name}` to show. "
                "Correct it in `show_columns` or --show-column.",
                name=header,
            ),
            suggest_name(header, input_names),
        )
        for header, name in names_by_header.items()
        if name is None
    )
    names = dict.fromkeys(
        name for name in names_by_header.values() if name and name not in _ALWAYS_SHOWN_NAMES
    )
    metadata = replace(
        run.metadata, notices=run.metadata.notices + notices, display=DisplayOptions(tuple(names), price)
    )
    return replace(run, metadata=metadata)
