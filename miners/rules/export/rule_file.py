"""Lays out a mined file: its header, weights, definitions, and rules by topic."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping

from midas_es.common.messages import Message
from midas_es.engine.language import nodes
from midas_es.engine.language.formatter import format_source
from midas_es.engine.language.unparser import MAX_LINE_WIDTH, unparse_statement
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.miners.rules.export.conditions import LetTable, group_conditions
from midas_es.miners.rules.export.prose import RuleProse, build_rule_name
from midas_es.miners.rules.export.statements import build_rule_statement, build_starting_statement
from midas_es.miners.rules.features import CandidateFeature
from midas_es.miners.rules.features.candidates import list_defined_names
from midas_es.miners.rules.features.wording import reserve_name
from midas_es.miners.rules.models import CoverageCounts, MinedRule, MiningResult
from midas_es.miners.rules.provenance import TrainingProvenance
from midas_es.miners.symbols import TABLE_NAMES, list_custom_columns, list_dated_declarations

_MAX_EXCLUSION_REASON_COUNT = 10
_MAX_EXCLUDED_NAME_COUNT = 12  # listed for each reason
_TopicRules = dict[str, list[tuple[MinedRule, nodes.Rule]]]


def _format_comment(message: Message | str) -> str:
    lines = textwrap.wrap(str(message), MAX_LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


def _format_statistics(rule: MinedRule, total_counts: CoverageCounts) -> str:
    counts = rule.training_counts
    confidence = counts.hit_count / max(counts.covered_count, 1)
    statistics = Message(
        "mined-file.rule-statistics",
        "support {support:.1%} ({count:,}), confidence {confidence:.1%}, lift {lift:.2f}; "
        "held-out hits {hit_count} of {covered_count}",
        support=counts.covered_count / total_counts.covered_count,
        count=counts.covered_count,
        confidence=confidence,
        lift=confidence * total_counts.covered_count / total_counts.hit_count,
        hit_count=rule.holdout_counts.hit_count,
        covered_count=rule.holdout_counts.covered_count,
    )
    return _format_comment(statistics)


def _format_header(result: MiningResult) -> str:
    origin = Message(
        "mined-file.header",
        "Machine-written by the {method} method, from {inspection_count:,} inspections with "
        "{loss_count:,} losses. "
        "Another {holdout_count:,}, with {holdout_loss_count:,} losses, "
        "were held out of the search for rules.",
        method=result.method,
        inspection_count=result.training_counts.covered_count,
        loss_count=result.training_counts.hit_count,
        holdout_count=result.holdout_counts.covered_count,
        holdout_loss_count=result.holdout_counts.hit_count,
    )
    points = Message(
        "mined-file.points-guide",
        "Each rule adds points to a customer's score or subtracts them, "
        "and 10 points double the odds of a loss. "
        '"Up to 12 points as a figure goes from 60% to 10%" means none at 60%, 6 at 35%, and 12 from 10% on. '
        "A rule shows what went together with losses in the past. It proves nothing about one customer.",
    )
    statistics = Message(
        "mined-file.statistics-guide",
        "Above each rule, support is the share of inspections that it covers, "
        "confidence the share of those with a loss, "
        "and lift how many times the usual share that is. Points allow for all the other rules, so a rule "
        "with a lift near 1, or even below, may still add some.",
    )
    return "#\n".join(map(_format_comment, (origin, points, statistics)))


def _format_fitted_values(result: MiningResult, rule_set: RuleSet) -> Iterator[str]:
    knowledge_base = rule_set.knowledge_base
    if result.base_rate:
        heading = Message(
            "mined-file.base-rate",
            "The chance of a loss at a score of 0, for customers like those inspected.",
        )
        base_rate = nodes.BaseRate(nodes.NumberLiteral(result.base_rate, is_percentage=True))
        yield _format_comment(heading) + unparse_statement(base_rate)
    refitted = [(knowledge_base.rules[name], value) for name, value in (result.weights or {}).items()]
    if weights := [
        nodes.Weight(rule.name, value, rule.points, knowledge_base.compute_fingerprint(rule))
        for rule, value in refitted
    ]:
        heading = Message(
            "mined-file.weights",
            "The written rules' points, refitted. If you edit one of those rules, your edit wins.",
        )
        yield _format_comment(heading) + "".join(map(unparse_statement, weights))


def _build_rules_by_topic(
    result: MiningResult, features: Mapping[str, CandidateFeature], rule_set: RuleSet, lets: LetTable
) -> _TopicRules:
    """Return the rules of `result` with their statements. Topics and rules descend by absolute points."""
    prose, used_names = RuleProse(result, lets), set(rule_set.knowledge_base.rules)
    rules_by_topic: _TopicRules = defaultdict(list)
    for rule in sorted(result.rules, key=lambda rule: -abs(rule.points)):
        conditions = group_conditions(rule, features)
        name = reserve_name(build_rule_name(conditions[0]), used_names)
        guard = result.guard_conclusion if rule.points < 0 else None
        statement = build_rule_statement(name, conditions, rule.points, guard, lets, prose)
        rules_by_topic[statement.topic].append((rule, statement))
    return dict(
        sorted(rules_by_topic.items(), key=lambda item: -sum(abs(rule.points) for rule, _ in item[1]))
    )


def _format_rules(result: MiningResult, rules_by_topic: _TopicRules) -> Iterator[str]:
    if result.guard_conclusion and any(rule.points < 0 for rule in result.rules):
        guard_note = Message(
            "mined-file.guard",
            "No rule subtracts points where {conclusion} holds, "
            "because statistics must not outweigh evidence.",
            conclusion=result.guard_conclusion,
        )
        yield _format_comment(guard_note)
    for topic, rules in rules_by_topic.items():
        yield _format_comment(f"---- {topic} ----")
        for rule, statement in rules:
            yield _format_statistics(rule, result.training_counts) + unparse_statement(statement)


def _format_starting_points(result: MiningResult, rule_set: RuleSet) -> Iterator[str]:
    if result.starting_points:
        name = reserve_name("starting_points", set(rule_set.knowledge_base.rules))
        statement = build_starting_statement(name, result.starting_points, result.guard_conclusion)
        yield _format_comment(f"---- {statement.topic} ----")
        yield unparse_statement(statement)


def _format_definitions(lets: LetTable, rules_by_topic: _TopicRules, rule_set: RuleSet) -> Iterator[str]:
    definitions = sorted(lets.lets.values(), key=lambda let: let.name)
    statements = [*definitions, *(statement for rules in rules_by_topic.values() for _, statement in rules)]
    referenced_names = {name for statement in statements for name in nodes.list_referenced_names(statement)}
    columns = [
        *(column for column in list_custom_columns(rule_set.symbol_table) if column.name in referenced_names),
        *list_dated_declarations(statements, rule_set.symbol_table),
    ]
    if columns or definitions:
        heading = Message("mined-file.definitions", "The figures that the rules use")
        yield _format_comment(f"---- {heading} ----")
    for group in columns, definitions:
        if group:
            yield "".join(map(unparse_statement, group))


def _format_exclusions(names_by_reason: Mapping[Message, list[str]]) -> Iterator[str]:
    groups = sorted(names_by_reason.items(), key=lambda item: -len(item[1]))
    paragraphs = [Message("mined-file.exclusions", "These facts were left out of the search for rules.")]
    for reason, names in groups[:_MAX_EXCLUSION_REASON_COUNT]:
        listed: list[Message | str] = [*names[:_MAX_EXCLUDED_NAME_COUNT]]
        if unlisted_count := len(names) - len(listed):
            listed.append(Message("mined-file.more-names", "and {count:,} more", count=unlisted_count))
        paragraphs.append(Message("mined-file.exclusion", "{names}: {reason}", names=listed, reason=reason))
    if other_count := sum(len(names) for _, names in groups[_MAX_EXCLUSION_REASON_COUNT:]):
        paragraphs.append(
            Message(
                "mined-file.other-exclusions", "Left out for other reasons: {count:,}.", count=other_count
            )
        )
    if groups:
        yield "#\n".join(map(_format_comment, paragraphs))


def format_rule_file(
    result: MiningResult,
    features: Mapping[str, CandidateFeature],
    rule_set: RuleSet,
    provenance: TrainingProvenance,
) -> str:
    """Return the rule file for `result`, to be loaded beside `rule_set`.

    `features` maps each feature name to its definition, and `provenance` identifies the inspections.
    """
    exclusions = _format_exclusions(result.excluded_names_by_reason)
    if result.no_rules_reason:
        header = Message(
            "mined-file.empty-header",
            "There was nothing to learn by the {method} method, "
            "from {inspection_count:,} inspections with {loss_count:,} losses.",
            method=result.method,
            inspection_count=result.training_counts.covered_count,
            loss_count=result.training_counts.hit_count,
        )
        return "#\n".join([_format_comment(header) + _format_comment(result.no_rules_reason), *exclusions])
    lets = LetTable(result.lookups, list_defined_names(rule_set) | features.keys())
    rules_by_topic = _build_rules_by_topic(result, features, rule_set, lets)
    sections = [
        f"# {provenance}\n{_format_header(result)}",
        *_format_rules(result, rules_by_topic),
        *_format_starting_points(result, rule_set),
        *_format_definitions(lets, rules_by_topic, rule_set),
        *_format_fitted_values(result, rule_set),
        *exclusions,
    ]
    return format_source("\n".join(sections), table_names=TABLE_NAMES)
