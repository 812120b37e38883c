"""Infers the type of each expression, and reports type and name errors."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

from midas_es.common.errors import suggest_name
from midas_es.common.messages import Message, MessageSequence
from midas_es.common.text import normalize_text
from midas_es.engine.diagnostics import Diagnostic, create_error
from midas_es.engine.knowledge_base import describe_unknown_table
from midas_es.engine.language import nodes
from midas_es.engine.language.syntax_errors import describe_invalid_choice, join_alternatives
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.name_resolution import resolve_aggregate, resolve_table
from midas_es.engine.symbols import DataType, Symbol, SymbolTable

NUMBER, TEXT, DATE, YES_NO = DataType.NUMBER, DataType.TEXT, DataType.DATE, DataType.YES_NO
_TYPE_DESCRIPTIONS = {
    NUMBER: Message("types.number", "a number"),
    TEXT: Message("types.text", "a text"),
    DATE: Message("types.date", "a date"),
    YES_NO: Message("types.yes-no", "a yes/no"),
}
_LITERAL_TYPES: dict[type, DataType] = {
    nodes.NumberLiteral: NUMBER,
    nodes.StringLiteral: TEXT,
    nodes.DateLiteral: DATE,
    nodes.BooleanLiteral: YES_NO,
}
_DATE_ARITHMETIC_TYPES = {(DATE, "-", DATE): NUMBER, (DATE, "+", NUMBER): DATE, (DATE, "-", NUMBER): DATE}

# For each aggregate function: its argument types, and its result type (None: that of the argument).
AGGREGATE_SIGNATURES: dict[str, tuple[tuple[DataType, ...], DataType | None]] = {
    "count": (tuple(DataType), NUMBER),
    **dict.fromkeys(("any", "all"), ((YES_NO,), YES_NO)),
    **dict.fromkeys(("share", "in_a_row", "latest_run"), ((YES_NO,), NUMBER)),
    **dict.fromkeys(("sum", "mean", "median", "std", "trend"), ((NUMBER,), NUMBER)),
    **dict.fromkeys(("min", "max"), ((NUMBER, DATE), None)),
    "distinct": (tuple(DataType), NUMBER),
    **dict.fromkeys(("latest", "earliest"), (tuple(DataType), None)),
}
_TIME_ORDERED_AGGREGATES = ("in_a_row", "latest_run", "trend", "latest", "earliest")


@dataclass
class TypeChecker:
    """Infers types and collects errors. A type of None follows an earlier error, and causes no second one."""

    symbol_table: SymbolTable
    defined_symbols: dict[str, Symbol | None]  # lets, conclusions and the score
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def add_diagnostic(
        self, code: str, node: nodes.Node, message: Message, hint: Message | None = None
    ) -> None:
        """Record an error of kind `code` at `node`, with `message` followed by `hint`."""
        self.diagnostics.append(create_error(code, node.location, MessageSequence(message, hint)))

    def lookup_symbol(self, name: str, table: str | None = None) -> Symbol | None:
        """Return the symbol for `name`. Inside a window over `table`, its columns take precedence."""
        if table and name in self.symbol_table.tables[table]:
            return self.symbol_table.tables[table][name]
        return (
            self.defined_symbols[name] if name in self.defined_symbols else self.symbol_table.facts.get(name)
        )

    def require_type(
        self, node: nodes.Expression, table: str | None, *expected_types: DataType
    ) -> DataType | None:
        """Return the type of `node` if it is among `expected_types`. Otherwise record an error."""
        data_type = self.infer_type(node, table)
        if data_type is None or data_type in expected_types:
            return data_type
        text = unparse_expression(node)
        hint = None
        if expected_types == (YES_NO,):
            example = f"{text} > 0" if data_type == NUMBER else f"{text} = ..."
            hint = Message(
                "types.comparison-hint", "Compare it with something, as in `{example}`.", example=example
            )
        expected = reduce(
            join_alternatives, [_TYPE_DESCRIPTIONS[expected_type] for expected_type in expected_types]
        )
        message = Message(
            "types.unexpected-type",
            "`{expression}` is {actual}, but {expected} is needed here.",
            expression=text,
            actual=_TYPE_DESCRIPTIONS[data_type],
            expected=expected,
        )
        self.add_diagnostic("type-mismatch", node, message, hint)
        return None

    def infer_type(self, node: nodes.Expression, table: str | None = None) -> DataType | None:
        """Return the type of `node`, inside a window over `table` if given, and record its errors."""
        match node:
            case nodes.Name():
                return self._infer_name_type(node, table)
            case nodes.NumberLiteral() | nodes.StringLiteral() | nodes.DateLiteral() | nodes.BooleanLiteral():
                return _LITERAL_TYPES[type(node)]
            case nodes.And(operands) | nodes.Or(operands):
                for operand in operands:
                    self.require_type(operand, table, YES_NO)
            case nodes.Not(value) | nodes.Unless(value):
                self.require_type(value, table, YES_NO)
            case nodes.Comparison(operator, left, right):
                self._require_same_type(left, [right], table, is_ordered=operator not in ("=", "!="))
            case nodes.InList(value, choices):
                self._require_same_type(value, choices, table)
            case nodes.Contains(value):
                self.require_type(value, table, TEXT)
            case nodes.Between(value, low, high):
                self._require_same_type(value, [low, high], table, is_ordered=True)
            case nodes.IsMissing(value):
                self.infer_type(value, table)
            case nodes.Within(value, length, reference_date):
                self.require_type(value, table, DATE)
                self.require_type(reference_date, table, DATE)
                self._check_window_length(length)
            case nodes.Coalesce(value, fallback):
                return self._require_same_type(value, [fallback], table)
            case nodes.Lookup(key, entries):
                if self.require_type(key, table, TEXT, NUMBER):
                    self._require_same_type(key, [entry.key for entry in entries], table)
                return NUMBER
            case nodes.Elapsed(_, since):
                self.require_type(since, table, DATE)
                return NUMBER
            case nodes.Previous(value) | nodes.Changed(value):
                if not table:
                    condition = unparse_expression(node) + " = ..." * isinstance(node, nodes.Previous)
                    message = Message(
                        "types.previous-outside-window",
                        "This reads the previous row, so it needs a window: "
                        "`any({table} where {condition})`.",
                        table=self.symbol_table.example_table,
                        condition=condition,
                    )
                    self.add_diagnostic("window-required", node, message)
                    return None
                data_type = self.infer_type(value, table)
                return data_type if isinstance(node, nodes.Previous) else YES_NO
            case nodes.Arithmetic():
                return self._infer_arithmetic_type(node, table)
            case nodes.Call():
                return self._infer_call_type(node, table)
            case nodes.WindowAggregate():
                return self._infer_aggregate_type(resolve_aggregate(node, self.symbol_table))
            case nodes.GroupAggregate():
                return self._infer_aggregate_type(node)
        return YES_NO

    def _infer_name_type(self, node: nodes.Name, table: str | None) -> DataType | None:
        symbol, name, tables = self.lookup_symbol(node.name, table), node.name, self.symbol_table.tables
        if symbol or name in self.defined_symbols:
            return symbol.data_type if symbol else None
        if owning_table := next((table_name for table_name in tables if name in tables[table_name]), None):
            self.add_diagnostic(
                "window-required",
                node,
                Message(
                    "types.column-outside-window",
                    "`{name}` belongs to {table}. Use it in a window: `any({table} where ...)`.",
                    name=name,
                    table=owning_table,
                ),
            )
            return None
        if name in tables:
            message = Message(
                "types.table-outside-window",
                "`{name}` is a table. Use it in a window: `any({name} where ...)`.",
                name=name,
            )
            self.add_diagnostic("window-required", node, message)
            return None
        known_names = [*self.defined_symbols, *self.symbol_table.facts, *(tables[table] if table else ())]
        known_names += sorted(self.symbol_table.contextual_tables)
        standard_name = self.symbol_table.resolve_alias(name) if self.symbol_table.resolve_alias else None
        hint = (
            suggest_name(standard_name, [standard_name]) if standard_name else suggest_name(name, known_names)
        )
        hint = hint or Message(
            "types.undefined-name-hint",
            "Put a text in double quotes, draw a conclusion with `conclude`, or declare a column of your own"
            " with `column {name}: number in {table}`. `midas-es facts` lists the facts.",
            name=name,
            table=table if table in self.symbol_table.contextual_tables else self.symbol_table.example_table,
        )
        message = Message(
            "types.undefined-name",
            "Nothing is called `{name}`: no fact, column, `let` or conclusion.",
            name=name,
        )
        self.add_diagnostic("undefined-name", node, message, hint)
        return None

    def _require_same_type(
        self,
        first: nodes.Expression,
        others: Iterable[nodes.Expression],
        table: str | None,
        is_ordered: bool = False,
    ) -> DataType | None:
        data_type = (
            self.require_type(first, table, NUMBER, DATE) if is_ordered else self.infer_type(first, table)
        )
        symbol = self.lookup_symbol(first.name, table) if isinstance(first, nodes.Name) else None
        choices = symbol.allowed_values if symbol else ()
        for other in others:
            other_type = self.infer_type(other, table)
            if data_type and other_type and other_type != data_type:
                message = Message(
                    "types.incompatible-operands",
                    "`{left}` is {left_type}, but `{right}` is {right_type}.",
                    left=unparse_expression(first),
                    left_type=_TYPE_DESCRIPTIONS[data_type],
                    right=unparse_expression(other),
                    right_type=_TYPE_DESCRIPTIONS[other_type],
                )
                hint = _suggest_type_mismatch_fix(first, data_type, other, self.symbol_table.example_table)
                self.add_diagnostic("type-mismatch", other, message, hint)
            elif (
                choices
                and isinstance(other, nodes.StringLiteral)
                and normalize_text(other.value) not in choices
            ):
                message = Message(
                    "types.invalid-value",
                    "`{name}` is never {value}. It is one of: {choices}.",
                    name=unparse_expression(first),
                    value=unparse_expression(other),
                    choices=choices,
                )
                self.add_diagnostic("invalid-value", other, message, suggest_name(other.value, choices))
        return data_type

    def _infer_arithmetic_type(self, node: nodes.Arithmetic, table: str | None) -> DataType | None:
        left, right = (self.require_type(operand, table, NUMBER, DATE) for operand in (node.left, node.right))
        if not left or not right:
            return None
        data_type = (
            NUMBER if left == right == NUMBER else _DATE_ARITHMETIC_TYPES.get((left, node.operator, right))
        )
        if not data_type:
            self.add_diagnostic(
                "invalid-date-arithmetic",
                node,
                Message(
                    "types.invalid-date-arithmetic",
                    "With a date, you can add or subtract days, or subtract another date.",
                ),
            )
        return data_type

    def _infer_call_type(self, node: nodes.Call, table: str | None) -> DataType | None:
        first, *others = node.arguments
        if node.function in ("min", "max"):
            return self._require_same_type(first, others, table, is_ordered=True)
        if node.function in nodes.SCALAR_FUNCTIONS and not others:
            return self.require_type(first, table, NUMBER)
        if self._check_function_name(node):
            if node.function in nodes.SCALAR_FUNCTIONS:
                message = Message(
                    "types.scalar-argument-count", "`{function}` takes one value.", function=node.function
                )
            else:
                message = Message(
                    "types.aggregate-argument-count",
                    "`{function}` takes one value, and then a window such as `last 6 months`.",
                    function=node.function,
                )
            self.add_diagnostic("too-many-arguments", others[0], message)
        return None

    def _check_function_name(self, node: nodes.Call | nodes.WindowAggregate | nodes.GroupAggregate) -> bool:
        functions = [*AGGREGATE_SIGNATURES, *nodes.SCALAR_FUNCTIONS]
        if node.function not in functions:
            hint = suggest_name(node.function, functions) or Message(
                "types.function-list", "There are: {functions}.", functions=sorted(functions)
            )
            message = Message(
                "types.unknown-function", "There is no function `{function}`.", function=node.function
            )
            self.add_diagnostic("unknown-function", node, message, hint)
        return node.function in functions

    def _check_window_length(self, length: nodes.WindowLength, table: str | None = None) -> None:
        units = (*nodes.TIME_UNITS, table) if table else nodes.TIME_UNITS
        if length.unit in nodes.TIME_UNITS or (table and length.counts_rows_of(table)):
            return
        if any(map(length.counts_rows_of, self.symbol_table.tables)):
            message = Message("types.invalid-window-unit", "Count in {units} here.", units=units)
            self.add_diagnostic("invalid-window-unit", length, message)
        else:
            end = length.location
            unit_location = replace(end, line=end.end_line, column=end.end_column - len(length.unit))
            message = describe_invalid_choice(length.unit, units)
            self.diagnostics.append(create_error("unknown-unit", unit_location, message))

    def _infer_aggregate_type(self, node: nodes.WindowAggregate | nodes.GroupAggregate) -> DataType | None:
        if not self._check_function_name(node):
            return None
        table = resolve_table(node, self.symbol_table) if isinstance(node, nodes.WindowAggregate) else None
        if table and table not in self.symbol_table.tables:
            self.add_diagnostic(
                "unknown-table", node, describe_unknown_table(table, [*self.symbol_table.tables])
            )
            return None
        if node.function in nodes.SCALAR_FUNCTIONS or (
            not table and node.function in _TIME_ORDERED_AGGREGATES
        ):
            if table:
                message = Message(
                    "types.invalid-window-function",
                    "`{function}` cannot go with a window.",
                    function=node.function,
                )
            else:
                message = Message(
                    "types.invalid-group-function",
                    "`{function}` cannot go with `among`.",
                    function=node.function,
                )
            self.add_diagnostic("invalid-aggregate-function", node, message)
            return None
        if isinstance(node, nodes.GroupAggregate):
            column_types = (NUMBER,) if isinstance(node.scope, nodes.OthersWithin) else tuple(DataType)
            for column in nodes.list_scope_columns(node.scope):
                self.require_type(column, None, *column_types)
        else:
            self._check_qualifier_and_window(node, table)
        if node.where:
            self.require_type(node.where, table, YES_NO)
        argument_types, result_type = AGGREGATE_SIGNATURES[node.function]
        if node.value:
            data_type = self.require_type(node.value, table, *argument_types)
            return result_type or data_type
        if YES_NO not in argument_types or node.function == "distinct":
            self.add_diagnostic(
                "missing-argument",
                node,
                Message(
                    "types.missing-argument",
                    "Say which value to take, as in `{function}(COLUMN of {table})`.",
                    function=node.function,
                    table=table,
                ),
            )
        return result_type or DATE

    def _check_qualifier_and_window(self, node: nodes.WindowAggregate, table: str | None) -> None:
        qualifiers = self.symbol_table.qualifiers.get(table or "", ())
        if node.service and node.service not in qualifiers:
            message = Message(
                "types.unknown-qualifier",
                "There are no `{qualifier} {table}`.",
                qualifier=node.service,
                table=table,
            )
            if qualifiers:
                hint = Message("types.qualifier-list", "Choose one of {qualifiers}.", qualifiers=qualifiers)
            else:
                hint = Message("types.remove-qualifier", "Write `{table}` alone.", table=table)
            self.add_diagnostic("unknown-qualifier", node, message, hint)
        for bound in node.window.iter_children() if node.window else ():
            if isinstance(bound, nodes.WindowLength):
                self._check_window_length(bound, table)
            elif isinstance(bound, nodes.Expression):
                self.require_type(bound, None, DATE)


def _suggest_type_mismatch_fix(
    first: nodes.Expression, data_type: DataType, other: nodes.Expression, example_table: str
) -> Message:
    """Return a hint for comparing `first`, which has `data_type`, with `other`, which has another type."""
    match data_type, other:
        case DataType.TEXT, nodes.NumberLiteral():
            return Message(
                "types.add-quotes", 'Put it in double quotes: "{value}".', value=unparse_expression(other)
            )
        case DataType.NUMBER, nodes.StringLiteral() if isinstance(first, nodes.Name):
            return Message(
                "types.remove-quotes",
                "Remove the quotes or, for a column of codes, write `column {name}: text in {table}`.",
                name=first.name,
                table=example_table,
            )
        case DataType.DATE, nodes.StringLiteral() | nodes.NumberLiteral() | nodes.Arithmetic():
            return Message("types.date-format", "Write a date without quotes, year first, as in 2024-01-31.")
        case DataType.YES_NO, nodes.StringLiteral() | nodes.NumberLiteral():
            return Message(
                "types.boolean-comparison",
                "Write `{condition}` or `not {condition}` alone.",
                condition=unparse_expression(first),
            )
    return Message("types.incomparable", "They cannot be compared.")
