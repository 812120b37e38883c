"""The names that rules may use, with their types. The application supplies all of them as data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from midas_es.common.messages import Message


class DataType(StrEnum):
    """The type of an expression. Each value is the type's spelling in a `column` declaration."""

    NUMBER = "number"
    TEXT = "text"
    DATE = "date"
    YES_NO = "yes/no"


@dataclass(frozen=True)
class Symbol:
    """The type and documentation of a fact, column, `let` or conclusion.

    Attributes:
        description: A message, or a plain string if a rule's author wrote it. For display only.
        allowed_values: Every value that a text can take, if that is known.
        is_custom: Whether this is a column of the user's own, which no schema defines.
    """

    data_type: DataType
    description: Message | str = ""
    unit: str = ""
    allowed_values: tuple[str, ...] = ()
    is_custom: bool = False


@dataclass(frozen=True)
class TableNames:
    """The table names that the parser recognizes.

    Attributes:
        windowed: Tables that rules can aggregate over. Their names are reserved words.
        declarable: Tables that a `column` declaration can name. This does not reserve their names.
        contextual: Built-in tables that behave as if a `table` statement declared them. Rules can aggregate
            over them and declare their columns, and their names stay usable as other names.
    """

    windowed: tuple[str, ...] = ()
    declarable: tuple[str, ...] = ()
    contextual: tuple[str, ...] = ()


@dataclass(frozen=True)
class SymbolTable:
    """The symbols that the data provides.

    Attributes:
        facts: The symbols with one value per subject.
        tables: The columns of each windowed table. If an aggregate fits several tables, the first is used.
        qualifiers: For each table, the words that may precede its name to select a subset of its rows.
        resolve_alias: Returns the standard name for another spelling of a column, or None.
        contextual_tables: Those of `tables` whose names are not reserved. An aggregate must name them.
        defined_names: The `let`s and conclusions. `analyze_rules` sets this, and adds the declared tables.
    """

    facts: Mapping[str, Symbol]
    tables: Mapping[str, Mapping[str, Symbol]]
    qualifiers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    resolve_alias: Callable[[str], str | None] | None = field(default=None, compare=False)
    contextual_tables: frozenset[str] = frozenset()
    defined_names: frozenset[str] = frozenset()

    @property
    def example_table(self) -> str:
        """The table name to show in a hint's example."""
        return next(iter(self.tables), "TABLE")
