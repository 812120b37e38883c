"""Builds AST nodes while Lark parses, and validates literals."""

import datetime
import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, NoReturn

from lark import Token, Transformer, v_args

from midas_es.common.messages import Message
from midas_es.engine.diagnostics import RulesError, SourceRange, create_error
from midas_es.engine.language import nodes
from midas_es.engine.language.parse_context import PARSE_CONTEXT, get_token_range
from midas_es.engine.language.syntax_errors import describe_invalid_choice
from midas_es.engine.symbols import DataType

_MAX_WINDOW_LENGTH = 100_000
_MAX_DIGIT_COUNT = 40
_MAX_DISTANCE_METERS = 10_000  # the work per subject grows with the square of the distance
TableReference = tuple[str | None, str | None]  # table name, qualifier
WindowClause = tuple[str, nodes.Node]  # field of `Window`, value


def _get_range(first: Token | nodes.Node, last: Token | nodes.Node) -> SourceRange:
    """Return the range from the start of `first` to the end of `last`."""
    start, end = (
        get_token_range(item) if isinstance(item, Token) else item.location for item in (first, last)
    )
    return start.extend_to(end)


def _raise_syntax_error(code: str, token: Token, message: Message) -> NoReturn:
    raise RulesError([create_error(code, get_token_range(token), message)])


def _parse_string_literal(token: Token | None) -> str:
    text = token[1:-1] if token else ""
    return re.sub(r'\\(["\\])', r"\1", text) if "\\" in text else text


def _parse_decimal(token: Token) -> Decimal:
    if len(token) > _MAX_DIGIT_COUNT:
        message = Message(
            "syntax.too-many-digits",
            "A number can have {max_count} digits at most.",
            max_count=_MAX_DIGIT_COUNT,
        )
        _raise_syntax_error("invalid-number", token, message)
    return Decimal(token)


def _find_unit(token: Token, units: tuple[str, ...]) -> str | None:
    """Return the one of `units` that `token` spells, with or without its final s, or None."""
    return next((unit for unit in (str(token), f"{token}s") if unit in units), None)


def _filter_expressions(children: tuple[Any, ...]) -> tuple[nodes.Expression, ...]:
    return tuple(child for child in children if isinstance(child, nodes.Expression))


def _apply_negation(negation: Token | None, predicate: nodes.Expression) -> nodes.Expression:
    return nodes.Not(predicate, location=predicate.location) if negation else predicate


def _check_graded_actions(
    name: Token, condition: nodes.Expression | None, actions: tuple[nodes.Action, ...]
) -> None:
    """Raise if `actions` mix graded points with other points, or have no ramp and `condition` is None."""
    points_actions = [action for action in actions if isinstance(action, nodes.PointsAction)]
    is_graded = any(action.ramp for action in points_actions)
    if is_graded and len(points_actions) > 1:
        message = Message(
            "syntax.mixed-graded-points",
            "A rule with graded points cannot add or subtract other points. Move these to another rule.",
        )
        raise RulesError([create_error("mixed-graded-points", points_actions[1].location, message)])
    if condition is None and not is_graded:
        message = Message(
            "syntax.missing-condition",
            "`{rule}` has no condition, and its points are not graded. Add `when` before `then`.",
            rule=str(name),
        )
        _raise_syntax_error("missing-condition", name, message)


@v_args(inline=True)
class AstTransformer(Transformer[Token, Any]):
    """Lark's callbacks. Each method is named by an alias in grammar.lark, and takes its children."""

    def build_file(self, *statements: nodes.Statement) -> list[nodes.Statement]:
        """Return all `statements` of the file."""
        return list(statements)

    def build_let(self, name: Token, description: Token | None, value: nodes.Expression) -> nodes.Let:
        """Build `let name "description" = value`."""
        return nodes.Let(str(name), value, _parse_string_literal(description), location=get_token_range(name))

    def build_terms(self, name: Token, *phrases: Token) -> nodes.Terms:
        """Build `terms name: phrases`."""
        line_numbers = tuple(get_token_range(phrase).line for phrase in phrases)
        return nodes.Terms(
            str(name),
            tuple(map(_parse_string_literal, phrases)),
            line_numbers,
            location=get_token_range(name),
        )

    def build_table_declaration(self, name: Token) -> nodes.TableDeclaration:
        """Build `table name`."""
        table_names = PARSE_CONTEXT.get().table_names
        if _find_unit(name, (*nodes.TIME_UNITS, *table_names.windowed)) or name in table_names.declarable:
            message = Message(
                "syntax.reserved-table-name",
                "`{name}` already names a table or a unit of time. Choose another name.",
                name=str(name),
            )
            _raise_syntax_error("name-conflict", name, message)
        return nodes.TableDeclaration(str(name), location=get_token_range(name))

    def build_column(self, name: Token, data_type: str, table: Token) -> nodes.ColumnDeclaration:
        """Build `column name: data_type in table`."""
        return nodes.ColumnDeclaration(
            str(name),
            DataType(data_type),
            str(table),
            location=get_token_range(name),
            table_location=get_token_range(table),
        )

    def join_tokens(self, *tokens: Token) -> str:
        """Return the text of `tokens`, which spell a type or an operator."""
        return "".join(map(str, tokens))

    def build_weight(
        self, name: Token, points: float, original_points: float | None, fingerprint: Token | None
    ) -> nodes.Weight:
        """Build `weight name = points was original_points for "fingerprint"`."""
        return nodes.Weight(
            str(name),
            points,
            original_points,
            fingerprint and _parse_string_literal(fingerprint),
            location=get_token_range(name),
        )

    def parse_signed_number(self, *tokens: Token) -> float:
        """Return the value of `tokens`: an optional minus sign, then digits."""
        return float(_parse_decimal(tokens[-1])) * (-1 if len(tokens) > 1 else 1)

    def build_base_rate(self, keyword: Token, rate: nodes.NumberLiteral) -> nodes.BaseRate:
        """Build `base_rate rate`."""
        if not 0 < rate.value < 1:
            message = Message(
                "syntax.invalid-base-rate",
                "The base rate must lie between 0% and 100%, as in `base_rate 4.7%`.",
            )
            _raise_syntax_error("invalid-base-rate", keyword, message)
        return nodes.BaseRate(rate, location=_get_range(keyword, rate))

    def build_peers(self, keyword: Token, *tokens: Token) -> nodes.PeersDeclaration:
        """Build `peers by columns`. In `tokens`, `by` or a comma precedes each column name."""
        return nodes.PeersDeclaration(
            tuple(map(self.build_name, tokens[1::2])), location=_get_range(keyword, tokens[-1])
        )

    def build_rule(
        self,
        name: Token,
        title: Token | None,
        topic_clause: tuple[Token, nodes.StringLiteral] | None,
        condition: nodes.Expression | None,
        *clauses: Any,
    ) -> nodes.Rule:
        """Build a rule. `clauses` are its actions, templates and examples, and a topic that follows them."""
        templates: dict[str, nodes.StringLiteral] = {}
        for keyword, template in (clause for clause in (topic_clause, *clauses) if isinstance(clause, tuple)):
            if keyword == "topic" and keyword in templates:
                message = Message("syntax.duplicate-topic", "A rule has one `topic`. Remove one of them.")
                _raise_syntax_error("duplicate-clause", keyword, message)
            if keyword in templates:
                message = Message(
                    "syntax.duplicate-clause",
                    "A rule has one `{keyword}`. Join the two sentences inside one pair of quotes.",
                    keyword=str(keyword),
                )
                _raise_syntax_error("duplicate-clause", keyword, message)
            templates[str(keyword)] = template
        actions = tuple(clause for clause in clauses if isinstance(clause, nodes.Action))
        examples = tuple(clause for clause in clauses if isinstance(clause, nodes.Example))
        _check_graded_actions(name, condition, actions)
        topic = templates.get("topic", nodes.StringLiteral(""))
        return nodes.Rule(
            str(name),
            _parse_string_literal(title),
            condition or nodes.BooleanLiteral(True, location=get_token_range(name)),
            actions,
            templates.get("because"),
            templates.get("inspect"),
            examples,
            topic.value,
            topic_line_number=topic.location.line,
            location=get_token_range(name),
        )

    def build_conclude_action(self, _: Token, name: Token) -> nodes.ConcludeAction:
        """Build `conclude name`."""
        return nodes.ConcludeAction(str(name), location=get_token_range(name))

    def build_points_action(self, verb: Token, amount: Token, noun: Token) -> nodes.PointsAction:
        """Build `add amount points` or `subtract amount points`."""
        sign = 1 if verb == "add" else -1
        return nodes.PointsAction(float(_parse_decimal(amount)) * sign, location=_get_range(verb, noun))

    def build_graded_action(
        self, verb: Token, _up: Token, _to: Token, amount: Token, noun: Token, ramp: nodes.Ramp
    ) -> nodes.PointsAction:
        """Build `add up to amount points ramp`, or the same with `subtract` as `verb`."""
        return replace(self.build_points_action(verb, amount, noun), ramp=ramp)

    def build_ramp(
        self, value: nodes.Expression, start: nodes.NumberLiteral, end: nodes.NumberLiteral
    ) -> nodes.Ramp:
        """Build `as value goes from start to end`."""
        return nodes.Ramp(value, start, end, location=_get_range(value, end))

    def build_lookup(self, keyword: Token, key: nodes.Expression, *children: Any) -> nodes.Lookup:
        """Build `lookup key in [entries]`. `children` are the entries and the closing bracket."""
        return nodes.Lookup(key, children[:-1], location=_get_range(keyword, children[-1]))

    def build_lookup_entry(
        self, key: nodes.LiteralExpression, value: nodes.NumberLiteral
    ) -> nodes.LookupEntry:
        """Build `key: value`."""
        return nodes.LookupEntry(key, value, location=_get_range(key, value))

    def build_verdict_action(self, verdict: Token) -> nodes.VerdictAction:
        """Build the action that gives `verdict`."""
        return nodes.VerdictAction(str(verdict), location=get_token_range(verdict))

    def build_template_clause(self, keyword: Token, text: Token) -> tuple[Token, nodes.StringLiteral]:
        """Return `keyword`, which is `because`, `inspect` or `topic`, with its `text`."""
        return keyword, self.build_string(text)

    def build_example(self, keyword: Token, outcome: Token, *children: Any) -> nodes.Example:
        """Build `example outcome with bindings`. The last of `children` is the expected points or None."""
        bindings, expected_points = _filter_expressions(children), children[-1]
        if outcome == "silent" and expected_points is not None:
            message = Message(
                "syntax.silent-example-points",
                "A silent rule gives no points. Write `example fires`, or remove `giving`.",
            )
            _raise_syntax_error("unexpected-token", outcome, message)
        return nodes.Example(
            outcome == "fires",
            bindings,
            expected_points,
            location=_get_range(keyword, bindings[-1] if bindings else outcome),
        )

    def build_unless(self, condition: nodes.Expression, *exceptions: nodes.Expression) -> nodes.And:
        """Build `condition unless exceptions` as a conjunction."""
        operands = condition.operands if isinstance(condition, nodes.And) else (condition,)
        negations = (nodes.Unless(exception, location=exception.location) for exception in exceptions)
        return nodes.And((*operands, *negations), location=_get_range(condition, exceptions[-1]))

    def build_or(self, *operands: nodes.Expression) -> nodes.Or:
        """Build the disjunction of `operands`."""
        return nodes.Or(operands, location=_get_range(operands[0], operands[-1]))

    def build_and(self, *operands: nodes.Expression) -> nodes.And:
        """Build the conjunction of `operands`."""
        return nodes.And(operands, location=_get_range(operands[0], operands[-1]))

    def build_not(self, keyword: Token, value: nodes.Expression) -> nodes.Not:
        """Build `not value`."""
        return nodes.Not(value, location=_get_range(keyword, value))

    def build_comparison(
        self, left: nodes.Expression, operator: str, right: nodes.Expression
    ) -> nodes.Comparison:
        """Build `left operator right`."""
        return nodes.Comparison(operator, left, right, location=_get_range(left, right))

    def build_in_list(
        self, value: nodes.Expression, negation: Token | None, *children: Any
    ) -> nodes.Expression:
        """Build `value in [choices]`. `children` are the choices and the closing bracket."""
        return _apply_negation(
            negation, nodes.InList(value, children[:-1], location=_get_range(value, children[-1]))
        )

    def build_contains(self, value: nodes.Expression, *tokens: Token) -> nodes.Contains:
        """Build `value contains prefixes`. `tokens` are the prefixes and any closing bracket."""
        prefixes = tuple(_parse_string_literal(token) for token in tokens if token.type == "STRING")
        return nodes.Contains(value, prefixes, location=_get_range(value, tokens[-1]))

    def build_between(
        self, value: nodes.Expression, negation: Token | None, low: nodes.Expression, high: nodes.Expression
    ) -> nodes.Expression:
        """Build `value between low and high`."""
        return _apply_negation(negation, nodes.Between(value, low, high, location=_get_range(value, high)))

    def build_is_missing(
        self, value: nodes.Expression, negation: Token | None, keyword: Token
    ) -> nodes.Expression:
        """Build `value is missing`."""
        return _apply_negation(negation, nodes.IsMissing(value, location=_get_range(value, keyword)))

    def build_within(
        self, value: nodes.Expression, tolerance: nodes.WindowLength, reference_date: nodes.Expression
    ) -> nodes.Within:
        """Build `value within tolerance of reference_date`."""
        return nodes.Within(value, tolerance, reference_date, location=_get_range(value, reference_date))

    def build_changed(self, value: nodes.Expression, keyword: Token) -> nodes.Changed:
        """Build `value changed`."""
        return nodes.Changed(value, location=_get_range(value, keyword))

    def build_coalesce(self, value: nodes.Expression, fallback: nodes.Expression) -> nodes.Coalesce:
        """Build `value otherwise fallback`."""
        return nodes.Coalesce(value, fallback, location=_get_range(value, fallback))

    def build_arithmetic(
        self, left: nodes.Expression, operator: Token, right: nodes.Expression
    ) -> nodes.Arithmetic:
        """Build `left operator right`."""
        return nodes.Arithmetic(str(operator), left, right, location=_get_range(left, right))

    def build_negative(self, sign: Token, value: nodes.Expression) -> nodes.Expression:
        """Build `-value`, as a literal or as a multiplication by -1."""
        location = _get_range(sign, value)
        if isinstance(value, nodes.NumberLiteral):
            return replace(value, value=-value.value, location=location)
        return nodes.Arithmetic(
            "*", nodes.NumberLiteral(-1, location=get_token_range(sign)), value, location=location
        )

    def build_previous(self, keyword: Token, value: nodes.Expression) -> nodes.Previous:
        """Build `previous value`."""
        return nodes.Previous(value, location=_get_range(keyword, value))

    def build_elapsed(self, unit: Token, _: Token, start_date: nodes.Expression) -> nodes.Elapsed:
        """Build `unit since start_date`."""
        if not (time_unit := _find_unit(unit, nodes.TIME_UNITS)):
            _raise_syntax_error("unknown-unit", unit, describe_invalid_choice(unit, nodes.TIME_UNITS))
        return nodes.Elapsed(time_unit, start_date, location=_get_range(unit, start_date))

    def build_name(self, name: Token) -> nodes.Name:
        """Build a reference to `name`."""
        return nodes.Name(str(name), location=get_token_range(name))

    def build_row_aggregate(
        self,
        function: Token,
        table: TableReference,
        where: nodes.Expression | None,
        window: nodes.Window | None,
        end: Token,
    ) -> nodes.WindowAggregate:
        """Build `function(table where ..., window)`."""
        return nodes.WindowAggregate(
            str(function), None, *table, where, window, location=_get_range(function, end)
        )

    def build_value_aggregate(
        self,
        function: Token,
        value: nodes.Expression,
        table: TableReference | None,
        where: nodes.Expression | None,
        window: nodes.Window | None,
        end: Token,
    ) -> nodes.Expression:
        """Build `function(value of table where ..., window)`, or a call of a scalar function."""
        if function in nodes.SCALAR_FUNCTIONS and not (table or where or window):
            return self.build_call(function, value, end)
        table_name, qualifier = table or (None, None)
        return nodes.WindowAggregate(
            str(function), value, table_name, qualifier, where, window, location=_get_range(function, end)
        )

    def build_group_aggregate(
        self,
        function: Token,
        value: nodes.Expression,
        scope: nodes.GroupScope,
        where: nodes.Expression | None,
        end: Token,
    ) -> nodes.GroupAggregate:
        """Build `function(value among scope where ...)`."""
        return nodes.GroupAggregate(str(function), value, scope, where, location=_get_range(function, end))

    def build_others_with_same(self, column: Token) -> nodes.OthersWithSame:
        """Build `others with same column`."""
        return nodes.OthersWithSame(self.build_name(column), location=get_token_range(column))

    def build_others_within(self, digits: Token, unit: Token) -> nodes.OthersWithin:
        """Build `others within digits unit`, where `unit` must be `m`."""
        distance, location = self.build_number(digits), _get_range(digits, unit)
        if unit != "m" or distance.value > _MAX_DISTANCE_METERS:
            message = Message(
                "syntax.invalid-distance",
                "Write the distance in metres, up to {max_distance}, as in `among others within 100 m`.",
                max_distance=_MAX_DISTANCE_METERS,
            )
            _raise_syntax_error("invalid-distance", digits, message)
        latitude, longitude = (nodes.Name(name, location=location) for name in ("latitude", "longitude"))
        return nodes.OthersWithin(distance, latitude, longitude, location=location)

    def build_call(self, function: Token, *children: Any) -> nodes.Call:
        """Build `function(arguments)`. `children` are the arguments and the closing parenthesis."""
        return nodes.Call(
            str(function), _filter_expressions(children), location=_get_range(function, children[-1])
        )

    def build_table_reference(self, qualifier: Token | None, name: Token) -> TableReference:
        """Return the table's `name` and its `qualifier`."""
        return str(name), str(qualifier) if qualifier else None

    def build_contextual_table_reference(self, name: Token) -> TableReference:
        """Return the table `name`, which is no reserved word and has no qualifier."""
        return str(name), None

    def build_window(self, *clauses: WindowClause | None) -> nodes.Window:
        """Build a window from its `last`, `since` and `before` `clauses`."""
        fields: dict[str, Any] = dict(filter(None, clauses))
        bounds = list(fields.values())
        return nodes.Window(**fields, location=_get_range(bounds[0], bounds[-1]))

    def build_last_clause(self, length: nodes.WindowLength) -> WindowClause:
        """Build `last length`."""
        return "last", length

    def build_since_clause(self, start: nodes.Expression) -> WindowClause:
        """Build `since start`."""
        return "since", start

    def build_before_clause(self, end: nodes.Node) -> WindowClause:
        """Build `before end`, where `end` is a date or a window length."""
        return "before", end

    def build_window_length(self, count: Token, unit: Token) -> nodes.WindowLength:
        """Build `count unit`, where `unit` is a time unit or a table name."""
        if "." in count or not 1 <= _parse_decimal(count) <= _MAX_WINDOW_LENGTH:
            message = Message(
                "syntax.invalid-window-length",
                "Expected a whole number from 1 to {max_length} here.",
                max_length=_MAX_WINDOW_LENGTH,
            )
            _raise_syntax_error("invalid-window-length", count, message)
        known_unit = _find_unit(unit, (*nodes.TIME_UNITS, *PARSE_CONTEXT.get().table_names.windowed))
        return nodes.WindowLength(
            int(count), known_unit or str(unit), bool(known_unit), location=_get_range(count, unit)
        )

    def build_number(self, digits: Token, percent_sign: Token | None = None) -> nodes.NumberLiteral:
        """Build a number from `digits`, divided by 100 if there is a `percent_sign`."""
        value = float(_parse_decimal(digits) / (100 if percent_sign else 1))
        return nodes.NumberLiteral(
            value, bool(percent_sign), location=_get_range(digits, percent_sign or digits)
        )

    def build_string(self, token: Token) -> nodes.StringLiteral:
        """Build a string from `token`, without its quotes and escapes."""
        return nodes.StringLiteral(_parse_string_literal(token), location=get_token_range(token))

    def build_date(self, token: Token) -> nodes.DateLiteral:
        """Build a date from `token`, which is in ISO format."""
        try:
            return nodes.DateLiteral(datetime.date.fromisoformat(token), location=get_token_range(token))
        except ValueError:
            message = Message(
                "syntax.invalid-date",
                "There is no day {date}. Write year-month-day, as in 2024-01-31.",
                date=str(token),
            )
            _raise_syntax_error("invalid-date", token, message)

    def build_boolean(self, token: Token) -> nodes.BooleanLiteral:
        """Build a Boolean from `token`, which is `yes` or `no`."""
        return nodes.BooleanLiteral(token == "yes", location=get_token_range(token))
