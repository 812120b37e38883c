"""Converts an AST to source text that parses to the same AST.

Rule fingerprints hash the text of expressions, so a change to it invalidates users' fitted weights.
"""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import groupby, pairwise

from midas_es.engine.language import nodes

MAX_LINE_WIDTH = 100
OutputLine = tuple[int, str]  # source line number, text
# Matches a whole string literal too, so that a colon inside one is never taken for a lookup entry.
_LOOKUP_ENTRY_PATTERN = re.compile(r'(?:"(?:\\.|[^"\\])*"|[-\w.%]+)(?P<colon>: )?')
_LOOKUP_INDENT = " " * 8

# Operator precedence, from lowest to highest.
(
    _UNLESS_PRECEDENCE,
    _OR_PRECEDENCE,
    _AND_PRECEDENCE,
    _NOT_PRECEDENCE,
    _COMPARISON_PRECEDENCE,
    _COALESCE_PRECEDENCE,
    _SUM_PRECEDENCE,
    _PRODUCT_PRECEDENCE,
    _UNARY_PRECEDENCE,
) = range(9)


def unparse_string(text: str) -> str:
    """Return `text` in double quotes, with quotes and backslashes escaped."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unparse_number(value: float, scale: int = 1) -> str:
    """Return `value` times `scale` in its shortest decimal form, without an exponent."""
    return format((Decimal(repr(float(value) + 0.0)) * scale).normalize(), "f")


def _unparse_operand(node: nodes.Expression) -> str:
    """Unparse `node` as the operand of a predicate, in parentheses if it is itself a condition."""
    return unparse_expression(node, _COALESCE_PRECEDENCE)


def _unparse_window_length(length: nodes.WindowLength) -> str:
    is_singular = length.count == 1 and length.is_resolved
    return f"{length.count} {length.unit.removesuffix('s') if is_singular else length.unit}"


def unparse_window(window: nodes.Window) -> str:
    """Return the source text of `window`."""
    clauses = [f"last {_unparse_window_length(window.last)}"] if window.last else []
    if window.since:
        clauses.append(f"since {_unparse_operand(window.since)}")
    if isinstance(window.before, nodes.WindowLength):
        clauses.append(f"before last {_unparse_window_length(window.before)}")
    elif window.before:
        clauses.append(f"before {_unparse_operand(window.before)}")
    return " ".join(clauses)


def _unparse_where_clause(condition: nodes.Expression | None) -> str:
    return f" where {unparse_expression(condition)}" if condition else ""


def _unparse_scope(scope: nodes.GroupScope) -> str:
    match scope:
        case nodes.OthersWithSame(column):
            return f"others with same {column.name}"
        case nodes.OthersWithin(distance):
            return f"others within {unparse_number(distance.value)} m"
    return f"same {scope.name}"


def _unparse_predicate(node: nodes.InList | nodes.Between | nodes.IsMissing, negation: str = "") -> str:
    value = _unparse_operand(node.value)
    match node:
        case nodes.InList():
            return f"{value} {negation}in [{', '.join(map(unparse_expression, node.choices))}]"
        case nodes.Between():
            return f"{value} {negation}between {_unparse_operand(node.low)} and {_unparse_operand(node.high)}"
    return f"{value} is {negation}missing"


def get_operand_separator(parent: nodes.And | nodes.Or, operand: nodes.Expression) -> str:
    """Return the text that precedes `operand` in `parent`, unless it is the first."""
    return " " if isinstance(operand, nodes.Unless) else " and " if isinstance(parent, nodes.And) else " or "


def _unparse_with_precedence(node: nodes.Expression) -> tuple[int, str]:
    match node:
        case nodes.Name(name):
            return _UNARY_PRECEDENCE, name
        case nodes.NumberLiteral(value, is_percentage):
            return _UNARY_PRECEDENCE, f"{unparse_number(value, 100)}%" if is_percentage else unparse_number(
                value
            )
        case nodes.StringLiteral(text):
            return _UNARY_PRECEDENCE, unparse_string(text)
        case nodes.DateLiteral(day):
            return _UNARY_PRECEDENCE, day.isoformat()
        case nodes.BooleanLiteral(is_true):
            return _UNARY_PRECEDENCE, "yes" if is_true else "no"
        case nodes.Or(operands):
            # `and` inside `or` gets brackets that it does not need: few readers know which binds first.
            return _OR_PRECEDENCE, " or ".join(
                unparse_expression(operand, _NOT_PRECEDENCE) for operand in operands
            )
        case nodes.And(operands):
            text = "".join(
                f"{get_operand_separator(node, operand)}{unparse_expression(operand, _NOT_PRECEDENCE)}"
                for operand in operands
            ).removeprefix(" and ")
            return _UNLESS_PRECEDENCE if isinstance(operands[-1], nodes.Unless) else _AND_PRECEDENCE, text
        case nodes.Unless(exception):
            return _NOT_PRECEDENCE, f"unless {unparse_expression(exception, _OR_PRECEDENCE)}"
        case nodes.Not(nodes.InList() | nodes.Between() | nodes.IsMissing() as predicate):
            return _COMPARISON_PRECEDENCE, _unparse_predicate(predicate, "not ")
        case nodes.Not(negated):
            return _NOT_PRECEDENCE, f"not {_unparse_operand(negated)}"
        case nodes.InList() | nodes.Between() | nodes.IsMissing():
            return _COMPARISON_PRECEDENCE, _unparse_predicate(node)
        case nodes.Comparison(operator, left, right):
            text = f"{_unparse_operand(left)} {operator} {_unparse_operand(right)}"
            return _COMPARISON_PRECEDENCE, text
        case nodes.Contains(operand, prefixes):
            prefix_list = ", ".join(map(unparse_string, prefixes))
            prefix_text = prefix_list if len(prefixes) == 1 else f"[{prefix_list}]"
            return _COMPARISON_PRECEDENCE, f"{_unparse_operand(operand)} contains {prefix_text}"
        case nodes.Within(left, length, right):
            left_text, right_text = _unparse_operand(left), _unparse_operand(right)
            text = f"{left_text} within {_unparse_window_length(length)} of {right_text}"
            return _COMPARISON_PRECEDENCE, text
        case nodes.Changed(column):
            return _COMPARISON_PRECEDENCE, f"{_unparse_operand(column)} changed"
        case nodes.Coalesce(left, right):
            text = f"{_unparse_operand(left)} otherwise {unparse_expression(right, _SUM_PRECEDENCE)}"
            return _COALESCE_PRECEDENCE, text
        case nodes.Arithmetic("*", nodes.NumberLiteral(-1), negative) if not isinstance(
            negative, nodes.NumberLiteral
        ):
            return _UNARY_PRECEDENCE, f"-{unparse_expression(negative, _UNARY_PRECEDENCE)}"
        case nodes.Arithmetic(operator, left, right):
            precedence = _SUM_PRECEDENCE if operator in "+-" else _PRODUCT_PRECEDENCE
            left_text = unparse_expression(left, precedence)
            right_text = unparse_expression(right, precedence + 1)
            return precedence, f"{left_text} {operator} {right_text}"
        case nodes.Previous(column):
            return _UNARY_PRECEDENCE, f"previous {unparse_expression(column, _UNARY_PRECEDENCE)}"
        case nodes.Elapsed(unit, since):
            return _UNARY_PRECEDENCE, f"{unit} since {unparse_expression(since, _UNARY_PRECEDENCE)}"
        case nodes.Call(function, arguments):
            return _UNARY_PRECEDENCE, f"{function}({', '.join(map(unparse_expression, arguments))})"
        case nodes.Lookup(key, entries):
            key_text = unparse_expression(key)
            # Without parentheses, `lookup -x` would parse as a subtraction from a column named `lookup`.
            if not isinstance(key, nodes.Name | nodes.Call | nodes.WindowAggregate | nodes.GroupAggregate):
                key_text = f"({key_text})"
            entries_text = ", ".join(
                f"{unparse_expression(entry.key)}: {unparse_expression(entry.value)}" for entry in entries
            )
            return _UNARY_PRECEDENCE, f"lookup {key_text} in [{entries_text}]"
        case nodes.GroupAggregate(function, group_value, scope, where):
            text = f"{unparse_expression(group_value)} among {_unparse_scope(scope)}"
            return _UNARY_PRECEDENCE, f"{function}({text}{_unparse_where_clause(where)})"
    assert isinstance(node, nodes.WindowAggregate)
    table_text = " ".join(filter(None, [node.service, node.table]))
    argument_text = " of ".join(
        filter(None, [unparse_expression(node.value) if node.value else "", table_text])
    )
    window = f", {unparse_window(node.window)}" if node.window else ""
    return _UNARY_PRECEDENCE, f"{node.function}({argument_text}{_unparse_where_clause(node.where)}{window})"


def unparse_expression(node: nodes.Expression, min_precedence: int = _UNLESS_PRECEDENCE) -> str:
    """Return the source text of `node`, in parentheses if its precedence is below `min_precedence`."""
    precedence, text = _unparse_with_precedence(node)
    return text if precedence >= min_precedence else f"({text})"


def unparse_ramp(ramp: nodes.Ramp) -> str:
    """Return the source text of `ramp`."""
    start, end = unparse_expression(ramp.start), unparse_expression(ramp.end)
    return f"as {_unparse_operand(ramp.value)} goes from {start} to {end}"


def _unparse_points(points: float) -> str:
    return f"{unparse_number(points)} {'point' if abs(points) == 1 else 'points'}"


def unparse_action(action: nodes.Action) -> str:
    """Return the source text of `action`."""
    match action:
        case nodes.ConcludeAction(name):
            return f"conclude {name}"
        case nodes.PointsAction(points, ramp):
            verb, amount = "subtract" if points < 0 else "add", _unparse_points(abs(points))
            return f"{verb} up to {amount} {unparse_ramp(ramp)}" if ramp else f"{verb} {amount}"
    return action.verdict


def _wrap_lines(head: str, items: Iterable[str], indent: str) -> Iterator[str]:
    line = head
    for item in items:
        if line.strip() and line != head and len(line) + len(item) >= MAX_LINE_WIDTH:
            yield line
            line = indent
        line += f" {item}"
    yield line


def _wrap_lookups(line_number: int, text: str, *roots: nodes.Node) -> Iterator[OutputLine]:
    """Split `text`, the source of `roots`, before each lookup entry that overflows or began a source line."""
    entries = [node for root in roots for node in root.walk_tree() if isinstance(node, nodes.LookupEntry)]
    offsets = [match.start() for match in _LOOKUP_ENTRY_PATTERN.finditer(text) if match["colon"]]
    line_start = 0
    indent = ""
    for index, (start, stop) in enumerate(pairwise([*offsets, len(text)])):
        entry_line_number = entries[index].location.line
        starts_source_line = index > 0 and entry_line_number != entries[index - 1].location.line
        if starts_source_line or len(indent + text[line_start:stop].rstrip()) > MAX_LINE_WIDTH:
            yield line_number, indent + text[line_start:start].rstrip()
            line_number, line_start, indent = entry_line_number, start, _LOOKUP_INDENT
    yield line_number, indent + text[line_start:]


def _unparse_condition_lines(head: str, node: nodes.Expression) -> Iterator[OutputLine]:
    """Yield `head` and `node` on one line if they fit and were written so, or else one line per operand."""
    text = f"{head} {unparse_expression(node)}"
    if not isinstance(node, nodes.And | nodes.Or) or (
        len(text) <= MAX_LINE_WIDTH and node.operands[-1].location.line == node.location.line
    ):
        yield from _wrap_lookups(node.location.line, text, node)
        return
    for index, operand in enumerate(node.operands):
        prefix = "  " if isinstance(operand, nodes.Unless) else get_operand_separator(node, operand).rjust(7)
        text = (prefix if index else f"{head} ") + unparse_expression(operand, _NOT_PRECEDENCE)
        yield from _wrap_lookups(operand.location.line, text, operand)


def _unparse_rule_lines(rule: nodes.Rule) -> Iterator[OutputLine]:
    yield rule.location.line, f"rule {rule.name}" + (f" {unparse_string(rule.title)}" if rule.title else "")
    if rule.topic:
        # A topic that was written after `then` moves up, without the comments that lie between.
        is_trailing = rule.topic_line_number > rule.actions[0].location.line
        line_number = rule.location.line if is_trailing else rule.topic_line_number
        yield line_number, f"  topic {unparse_string(rule.topic)}"
    if not rule.ramp or rule.condition != nodes.BooleanLiteral(True):
        yield from _unparse_condition_lines("  when", rule.condition)
    actions_text = f"  then {' and '.join(map(unparse_action, rule.actions))}"
    yield from _wrap_lookups(rule.actions[0].location.line, actions_text, *rule.actions)
    for keyword, text in ("because", rule.because), ("inspect", rule.inspect):
        if text:
            yield text.location.line, f"  {keyword} {unparse_string(text.value)}"
    for example in rule.examples:
        head = (
            f"  example {'fires' if example.should_fire else 'silent'}{' with' if example.bindings else ''}"
        )
        items = [f"{unparse_expression(value)}," for value in example.bindings]
        if example.expected_points is not None:
            items[-1:] = [
                *(item.removesuffix(",") for item in items[-1:]),
                f"giving {_unparse_points(example.expected_points)}",
            ]
        lines = list(_wrap_lines(head, items, "   "))
        yield from ((example.location.line, line) for line in [*lines[:-1], lines[-1].removesuffix(",")])


def _unparse_terms_lines(terms: nodes.Terms) -> Iterator[OutputLine]:
    """Yield the lines of `terms`, keeping the author's line breaks between phrases."""
    items = [f"{unparse_string(phrase)}," for phrase in terms.phrases]
    items[-1] = items[-1][:-1]
    line_numbers = terms.line_numbers or (terms.location.line,) * len(items)
    head = f"terms {terms.name}:"
    if line_numbers[0] != terms.location.line:
        yield terms.location.line, head
    for line_number, group in groupby(zip(line_numbers, items, strict=True), key=lambda pair: pair[0]):
        wrapped_lines = _wrap_lines(
            head if line_number == terms.location.line else " ", (item for _, item in group), " "
        )
        yield from ((line_number, text) for text in wrapped_lines)


def unparse_statement_lines(statement: nodes.Statement) -> list[OutputLine]:
    """Return the lines of `statement`, each with the number of the source line that it came from."""
    match statement:
        case nodes.Rule():
            return list(_unparse_rule_lines(statement))
        case nodes.Terms():
            return list(_unparse_terms_lines(statement))
        case nodes.Let(name, value, description):
            head = f"let {name}" + (f" {unparse_string(description)}" if description else "")
            body = list(_unparse_condition_lines(f"{head} =", value))
            if len(body) == 1 and len(body[0][1]) <= MAX_LINE_WIDTH:
                return [(statement.location.line, body[0][1])]
            return [(statement.location.line, head), *_unparse_condition_lines("     =", value)]
        case nodes.TableDeclaration(name):
            text = f"table {name}"
        case nodes.ColumnDeclaration(name, data_type, table):
            text = f"column {name}: {data_type} in {table}"
        case nodes.Weight(name, points, original_points, fingerprint):
            provenance = (
                ""
                if original_points is None
                else f" was {unparse_number(original_points)} for {unparse_string(fingerprint or '')}"
            )
            text = f"weight {name} = {unparse_number(points)}{provenance}"
        case nodes.BaseRate(rate):
            text = f"base_rate {unparse_expression(rate)}"
        case nodes.PeersDeclaration(columns):
            text = f"peers by {', '.join(map(unparse_expression, columns))}"
    return [(statement.location.line, text)]


def unparse_statement(statement: nodes.Statement) -> str:
    """Return the source text of `statement`, with a final newline."""
    return "".join(f"{text}\n" for _, text in unparse_statement_lines(statement))
