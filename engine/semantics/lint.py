"""Warns about rules that are valid, but probably not what their author meant."""

import re
from collections import Counter
from collections.abc import Iterator

from midas_es.common.errors import suggest_name
from midas_es.common.messages import Message, MessageSequence
from midas_es.common.text import normalize_text
from midas_es.engine.diagnostics import Diagnostic, create_warning
from midas_es.engine.language import nodes
from midas_es.engine.language.templates import find_placeholders
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.analyzer import RuleSet, extract_example_binding
from midas_es.engine.semantics.name_resolution import resolve_table
from midas_es.engine.semantics.satisfiability import find_unsatisfiable_rules

LOSS_CONCLUSION_PREFIX = "possible_"  # the results report these conclusions, so no rule need use them
_MIN_SUSPICIOUS_SHARE = 5  # a share compared with this or more was probably meant as a percentage
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<![\d.])[1-9]\d{0,2}\.\d00(?![\d%])")


def _find_duplicate_rules(rule_set: RuleSet) -> Iterator[Diagnostic]:
    rules_by_key: dict[object, nodes.Rule] = {}
    for rule in sorted(rule_set.rules, key=lambda rule: (rule.location.path, rule.location.line)):
        conditions = (
            frozenset(rule.condition.operands) if isinstance(rule.condition, nodes.And) else rule.condition
        )
        key = conditions, rule.ramp, bool(rule.points) or frozenset(rule.actions)
        original = rules_by_key.setdefault(key, rule)
        if original is not rule:
            yield create_warning(
                "duplicate-rule",
                rule.location,
                Message(
                    "lint.duplicate-rule",
                    "`{rule}` duplicates the condition of `{original}` ({location}).",
                    rule=rule.name,
                    original=original.name,
                    location=str(original.location),
                ),
            )


def _find_unused_names(rule_set: RuleSet) -> Iterator[Diagnostic]:
    knowledge_base = rule_set.knowledge_base
    root_nodes = [rule.firing_condition for rule in rule_set.rules] + [
        let.value for let in knowledge_base.lets.values()
    ]
    root_nodes += [
        placeholder.name
        for rule in rule_set.rules
        for placeholder in find_placeholders(rule.because, rule.inspect)
    ]
    referenced_names = {name for node in root_nodes for name in nodes.list_referenced_names(node)}
    for let in knowledge_base.lets.values():
        if let.name not in referenced_names:
            yield create_warning(
                "unused-let",
                let.location,
                Message("lint.unused-let", "No rule uses `{name}`.", name=let.name),
            )
    for action in (action for rule in rule_set.rules for action in rule.actions):
        if (
            isinstance(action, nodes.ConcludeAction)
            and action.name not in referenced_names
            and not action.name.startswith(LOSS_CONCLUSION_PREFIX)
        ):
            yield create_warning(
                "unused-conclusion",
                action.location,
                Message("lint.unused-conclusion", "No rule uses the conclusion `{name}`.", name=action.name),
            )


def _find_shadowed_facts(rule_set: RuleSet) -> Iterator[Diagnostic]:
    locations = {
        action.name: action.location
        for rule in rule_set.rules
        for action in rule.actions
        if isinstance(action, nodes.ConcludeAction)
    }
    locations |= {name: let.location for name, let in rule_set.knowledge_base.lets.items()}
    for name, location in locations.items():
        if name in rule_set.symbol_table.facts:
            yield create_warning(
                "shadowed-fact",
                location,
                Message(
                    "lint.shadowed-fact",
                    "This hides the fact or column `{name}` from every rule. Choose another name.",
                    name=name,
                ),
            )


def _find_ineffective_example_bindings(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Yield a warning for a binding such as `fall > 50%`: it sets no value, so `silent` always passes."""
    for rule in rule_set.rules:
        condition_nodes = {
            descendant
            for node in rule_set.expand_lets(rule.firing_condition)
            for descendant in node.walk_tree()
        }
        for binding in (binding for example in rule.examples for binding in example.bindings):
            operand, _ = extract_example_binding(binding)
            if (
                isinstance(operand, nodes.Comparison | nodes.Between | nodes.InList | nodes.And | nodes.Or)
                and operand not in condition_nodes
            ):
                message = Message(
                    "lint.ineffective-binding",
                    "`{binding}` sets nothing in this example. "
                    "Give each fact one value, with commas between: `fall = 55%, former_use = 12`.",
                    binding=unparse_expression(binding),
                )
                yield create_warning("ineffective-binding", binding.location, message)


def find_stale_weights(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Yield a warning for each weight in `rule_set` whose rule was removed or edited after the fit."""
    knowledge_base = rule_set.knowledge_base
    for name, weight in knowledge_base.weights.items():
        if name not in knowledge_base.rules:
            yield create_warning(
                "orphaned-weight",
                weight.location,
                Message(
                    "lint.orphaned-weight",
                    "There is no rule `{name}` any more, so its fitted weight is not used.",
                    name=name,
                ),
            )
        elif name not in knowledge_base.fitted_points:
            message = Message(
                "lint.stale-weight",
                "`{name}` was edited after its weight was fitted, so its written points count. "
                "Mine again to refit it.",
                name=name,
            )
            yield create_warning("stale-weight", weight.location, message)


def _iter_expression_nodes(rule_set: RuleSet) -> Iterator[nodes.Node]:
    roots: list[nodes.Node] = [
        *(rule.condition for rule in rule_set.rules),
        *(rule.ramp for rule in rule_set.rules if rule.ramp),
        *(let.value for let in rule_set.knowledge_base.lets.values()),
    ]
    return (node for root in roots for node in root.walk_tree())


def _iter_thresholds(rule_set: RuleSet) -> Iterator[tuple[nodes.Name, nodes.NumberLiteral]]:
    for predicate in _iter_expression_nodes(rule_set):
        if isinstance(predicate, nodes.Comparison | nodes.Between | nodes.Ramp):
            operand, *right_operands = predicate.iter_children()
            if isinstance(operand, nodes.Name):
                yield from (
                    (operand, threshold)
                    for threshold in right_operands
                    if isinstance(threshold, nodes.NumberLiteral)
                )


def find_unit_mismatches(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Yield a warning for each threshold in `rule_set` with a missing or unexpected percent sign.

    A `let` has no unit, so it counts as a share if several conditions compare it with percentages, or if the
    other end of the same ramp is a percentage.
    """
    thresholds = list(_iter_thresholds(rule_set))
    percentage_counts = Counter(operand.name for operand, threshold in thresholds if threshold.is_percentage)
    percentage_ramp_ends = {
        end.location
        for rule in rule_set.rules
        if (ramp := rule.ramp) and (ramp.start.is_percentage or ramp.end.is_percentage)
        for end in (ramp.start, ramp.end)
    }
    for operand, threshold in thresholds:
        symbol, literal = rule_set.type_checker.lookup_symbol(operand.name), unparse_expression(threshold)
        unit = symbol.unit if symbol else ""
        if threshold.is_percentage and unit not in ("", "share"):
            yield create_warning(
                "unit-mismatch",
                threshold.location,
                Message(
                    "lint.unexpected-percentage",
                    "`{name}` is in {unit}, and {literal} means {value:g} {unit}.",
                    name=operand.name,
                    unit=unit,
                    literal=literal,
                    value=threshold.value,
                ),
            )
        elif (
            not threshold.is_percentage
            and threshold.value >= _MIN_SUSPICIOUS_SHARE
            and (
                unit == "share"
                or percentage_counts[operand.name] > 1
                or threshold.location in percentage_ramp_ends
            )
        ):
            yield create_warning(
                "unit-mismatch",
                threshold.location,
                Message(
                    "lint.missing-percent-sign",
                    "`{name}` is a share, where 1 is the whole. Did you mean {literal}%?",
                    name=operand.name,
                    literal=literal,
                ),
            )


def find_thousands_separators(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Yield a warning for each number in `rule_set`, such as 1.000, whose point may separate thousands."""
    for number in _iter_expression_nodes(rule_set):
        if isinstance(number, nodes.NumberLiteral) and number.location.source and 1 <= number.value < 1000:
            line = number.location.get_first_line()
            if match := _THOUSANDS_SEPARATOR_PATTERN.match(line, number.location.column - 1):
                digits = match[0].replace(".", "")
                yield create_warning(
                    "thousands-separator",
                    number.location,
                    Message(
                        "lint.thousands-separator",
                        "{literal} means {value:g} here. Did you mean {integer}?",
                        literal=match[0],
                        value=number.value,
                        integer=digits,
                    ),
                )


def find_misspelled_categories(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Yield a warning for each unused note category in `rule_set` whose name resembles a used one."""
    referenced_names = {
        node.name for node in _iter_expression_nodes(rule_set) if isinstance(node, nodes.Name)
    }
    categories = rule_set.knowledge_base.category_locations
    for name in categories.keys() - referenced_names:
        if hint := suggest_name(name, referenced_names & categories.keys()):
            message = Message("lint.misspelled-category", "No rule uses the words of `{name}`.", name=name)
            yield create_warning("misspelled-category", categories[name], MessageSequence(message, hint))


def _find_equal_ramp_ends(rule_set: RuleSet) -> Iterator[Diagnostic]:
    for rule in rule_set.rules:
        if (ramp := rule.ramp) and ramp.start == ramp.end:
            message = Message(
                "lint.equal-ramp-ends",
                "Both ends are {literal}, so `{rule}` gives its full points to any value above that. "
                "Write two different numbers.",
                literal=unparse_expression(ramp.end),
                rule=rule.name,
            )
            yield create_warning("equal-ramp-ends", ramp.end.location, message)


def _find_duplicate_lookup_keys(rule_set: RuleSet) -> Iterator[Diagnostic]:
    for lookup in (node for node in _iter_expression_nodes(rule_set) if isinstance(node, nodes.Lookup)):
        seen_keys: set[object] = set()
        for key in (entry.key for entry in lookup.entries):
            normalized_key = normalize_text(key.value) if isinstance(key, nodes.StringLiteral) else key.value
            if normalized_key in seen_keys:
                message = Message(
                    "lint.duplicate-lookup-key",
                    "The key {key} is already in this lookup, and only its first value is used. Remove one.",
                    key=unparse_expression(key),
                )
                yield create_warning("duplicate-lookup-key", key.location, message)
            seen_keys.add(normalized_key)


def _find_shadowed_tables(rule_set: RuleSet) -> Iterator[Diagnostic]:
    for node in _iter_expression_nodes(rule_set):
        match node:
            case nodes.WindowAggregate(value=nodes.Name(name), table=None) if (
                name in rule_set.knowledge_base.table_declarations
                and resolve_table(node, rule_set.symbol_table) != name
            ):
                message = Message(
                    "lint.shadowed-table",
                    "`{name}` is the column or `let` here, and not the table. "
                    "For the table, write `date of {name}`.",
                    name=name,
                )
                yield create_warning("shadowed-table", node.location, message)


def lint_rules(rule_set: RuleSet) -> list[Diagnostic]:
    """Return the warnings of every lint check on `rule_set`, which must have no errors."""
    checks = (
        find_unsatisfiable_rules,
        _find_duplicate_rules,
        _find_unused_names,
        _find_shadowed_facts,
        _find_shadowed_tables,
        _find_ineffective_example_bindings,
        _find_equal_ramp_ends,
        _find_duplicate_lookup_keys,
        find_stale_weights,
        find_unit_mismatches,
        find_thousands_separators,
        find_misspelled_categories,
    )
    return [diagnostic for check in checks for diagnostic in check(rule_set)]
