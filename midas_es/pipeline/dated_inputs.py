"""Collects the inputs of --events and --table, with their declared types and the event codes."""

from importlib.resources import files
from importlib.resources.abc import Traversable

from midas_es.common.errors import UsageError
from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language.parser import is_identifier, parse_with_recovery
from midas_es.ingestion.reader import DatedInputs
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.options import RunOptions, ensure_list
from midas_es.pipeline.rule_loading import resolve_kb_directory
from midas_es.schema.tables import SERVICES, TABLE_SCHEMAS
lazy from midas_es.ingestion.mapping.event_codes import load_event_codes

EVENT_CODES_FILENAME = "event_codes.toml"
# These are keys of a dataset or of its column types.
_RESERVED_TABLE_NAMES = {*TABLE_SCHEMAS, *SERVICES, "services", "intervals"} - {"events"}


def get_shipped_event_codes() -> Traversable:
    """Return the file of event codes that ships with the package."""
    return files("midas_es.kb") / EVENT_CODES_FILENAME


def _validate_table_name(name: str) -> None:
    """Raise `UsageError` unless a rule file could declare the table `name`, and no input has that name."""
    if (
        name in _RESERVED_TABLE_NAMES
        or not is_identifier(name, table_names=TABLE_NAMES)
        or parse_with_recovery(f"table {name}", "--table", table_names=TABLE_NAMES)[1]
    ):
        raise UsageError(
            Message(
                "options.invalid-table-name",
                "--table cannot name a table `{name}`: that is reserved, or is not one word of letters, "
                "digits and _. Choose another name, such as orders.",
                name=name,
            )
        )


def collect_dated_inputs(options: RunOptions, knowledge_base: KnowledgeBase) -> DatedInputs:
    """Return the `events` and `tables` of `options`, with the column types that `knowledge_base` declares."""
    sources = {name: ensure_list(value) for name, value in (options.get("tables") or {}).items()}
    for name in sources:
        _validate_table_name(name)
    sources["events"] = ensure_list(options.get("events")) + sources.get("events", [])
    declared_types = {
        table: {name: column.data_type for name, column in columns.items()}
        for table, columns in knowledge_base.contextual_tables.items()
    }
    if not sources["events"]:
        return DatedInputs(sources, declared_types)
    kb_directory = resolve_kb_directory(options.get("kb"))
    own_path = kb_directory / EVENT_CODES_FILENAME if kb_directory else None
    codes_path = own_path if own_path and own_path.exists() else get_shipped_event_codes()
    return DatedInputs(sources, declared_types, load_event_codes(codes_path))
