"""Builds the syntax tree of a mined rule: its conditions, points and example."""

from collections.abc import Iterator, Sequence

from midas_es.common.messages import Message
from midas_es.engine.language import nodes
from midas_es.engine.symbols import DataType
from midas_es.miners.rules.export.conditions import FeatureCondition, LetTable
from midas_es.miners.rules.export.prose import RuleProse

_EXAMPLE_TEXT = "other"
_EXAMPLE_DECIMALS = 10  # removes floating-point error from a midpoint


def _build_number(value: float, condition: FeatureCondition) -> nodes.NumberLiteral:
    return nodes.NumberLiteral(value, condition.uses_lookup or condition.feature.is_percentage)


def _build_predicates(condition: FeatureCondition, lets: LetTable) -> Iterator[nodes.Expression]:
    name = nodes.Name(lets.define_feature(condition.feature))
    for predicate in condition.predicates:
        is_negated = predicate.operator in ("known", "not in")
        positive: nodes.Expression
        match predicate.value:
            case None:
                positive = nodes.IsMissing(name)
            case (bool(is_true),):
                positive, is_negated = name, is_negated == is_true
            case (str(text),):
                yield nodes.Comparison("!=" if is_negated else "=", name, nodes.StringLiteral(text))
                continue
            case tuple(texts):
                positive = nodes.InList(name, tuple(nodes.StringLiteral(str(text)) for text in texts))
            case number:
                operand = nodes.Name(lets.define_operand(condition))
                positive = nodes.Comparison(predicate.operator, operand, _build_number(number, condition))
        yield nodes.Not(positive) if is_negated else positive


def _build_condition(
    conditions: Sequence[FeatureCondition], guard: str | None, lets: LetTable
) -> nodes.Expression:
    operands = [node for condition in conditions for node in _build_predicates(condition, lets)]
    if guard:
        operands.append(nodes.Unless(nodes.Name(guard)) if operands else nodes.Not(nodes.Name(guard)))
    if not operands:
        return nodes.BooleanLiteral(True)
    return nodes.And(tuple(operands)) if len(operands) > 1 else operands[0]


def _choose_example_number(condition: FeatureCondition) -> float:
    """Return a number that satisfies `condition`: the end of its ramp, if that does."""
    lower, upper = condition.lower_bound, condition.upper_bound
    if condition.ramp and condition.is_within_bounds(condition.ramp.end):
        return condition.ramp.end
    if lower is None:
        return upper or 0.0
    if upper is not None:
        return round((lower + upper) / 2, _EXAMPLE_DECIMALS)
    step = 0.01 if condition.uses_lookup or condition.feature.is_percentage else 1
    return round(lower + step, _EXAMPLE_DECIMALS)


def _build_bindings(condition: FeatureCondition, lets: LetTable) -> Iterator[nodes.Expression]:
    """Yield example bindings that satisfy `condition`. An unbound name is missing."""
    feature = condition.feature
    if condition.is_bounded or (feature.data_type == DataType.NUMBER and not condition.is_missing):
        number = _build_number(_choose_example_number(condition), condition)
        yield nodes.Comparison("=", nodes.Name(lets.define_operand(condition)), number)
    if condition.is_missing or feature.data_type == DataType.NUMBER:
        return
    name = nodes.Name(feature.name)
    is_listed, values = condition.membership or (False, ())
    if feature.data_type == DataType.YES_NO:
        yield name if is_listed == (True in values) else nodes.Not(name)
    elif is_listed:
        yield nodes.Comparison("=", name, nodes.StringLiteral(str(values[0])))
    elif any(predicate.operator in ("known", "not in") for predicate in condition.predicates):
        text = _EXAMPLE_TEXT
        while text in (str(value).casefold() for value in values):
            text += "s"
        yield nodes.Comparison("=", name, nodes.StringLiteral(text))


def build_rule_statement(
    name: str,
    conditions: Sequence[FeatureCondition],
    points: float,
    guard: str | None,
    lets: LetTable,
    prose: RuleProse,
) -> nodes.Rule:
    """Return the rule `name`, which gives `points` under `conditions` unless `guard` is concluded.

    It defines the names that it uses in `lets`, and takes its sentences from `prose`.
    """
    main = conditions[0]
    ramp, examples = None, []
    if main.ramp:
        start, end = main.ramp.start, main.ramp.end
        ramp = nodes.Ramp(
            nodes.Name(lets.define_operand(main)), _build_number(start, main), _build_number(end, main)
        )
        bindings = tuple(node for condition in conditions for node in _build_bindings(condition, lets))
        examples.append(nodes.Example(True, bindings, points if main.is_within_bounds(end) else None))
    wording = main.feature.wording
    return nodes.Rule(
        name,
        prose.format_title(conditions),
        _build_condition(conditions, guard, lets),
        (nodes.PointsAction(points, ramp),),
        nodes.StringLiteral(prose.format_reason(conditions, points)),
        nodes.StringLiteral(str(wording.inspection or wording.topic.inspection)) if points > 0 else None,
        tuple(examples),
        topic=str(wording.topic.heading),
    )


def build_starting_statement(name: str, points: float, guard: str | None) -> nodes.Rule:
    """Return the rule `name`, which gives `points` to every customer unless `guard` is concluded."""
    reason = Message(
        "mined-file.starting-reason",
        "Every customer starts this low, so that a score of 0 means the usual chance of a loss.",
    )
    return nodes.Rule(
        name,
        str(Message("mined-file.starting-title", "Most customers are in order")),
        nodes.Not(nodes.Name(guard)) if guard else nodes.BooleanLiteral(True),
        (nodes.PointsAction(points),),
        nodes.StringLiteral(str(reason)),
        None,
        (),
        topic=str(Message("mined-file.starting-topic", "Starting points")),
    )
