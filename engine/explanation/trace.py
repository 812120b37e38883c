"""Records which rules fired for each subject. Every report is a view of these traces."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.engine.explanation.other_members import describe_other_members
from midas_es.engine.explanation.rendering import build_reason_template, build_template, render_template
from midas_es.engine.explanation.roles import find_sustaining_signs, has_group_rate, is_starting_rule
from midas_es.engine.explanation.summaries import sort_rules_by_weight
from midas_es.engine.inference.session import InferenceResult
from midas_es.engine.language import nodes


@dataclass(frozen=True)
class RuleFiring:
    """A rule that fired for one subject, with its rendered templates."""

    rule: nodes.Rule
    points: float  # this subject's share of `max_points`
    reason: str
    inspection_advice: str
    used_conclusions: tuple[str, ...]  # the conclusions that it references and that were drawn
    max_points: float  # the full amount: fitted if there is a valid weight, otherwise as written
    topic: str
    is_starting: bool  # a constant for every subject, and so no reason for or against
    has_group_rate: bool  # `reason` gives the rate of a group
    sustaining_points: float  # the written points with which it keeps the subject a suspect, or else 0

    @property
    def is_scored(self) -> bool:
        """Whether the rule has points, fitted or as written."""
        return bool(self.max_points or self.rule.points)


@dataclass(frozen=True)
class Trace:
    """The outcome of inference for one subject."""

    verdict: str
    score: float
    probability: float | None
    firings: tuple[RuleFiring, ...]  # in descending order of absolute points, then the starting rules

    @property
    def sustaining_signs(self) -> list[RuleFiring]:
        """The written rules that keep the subject a suspect in spite of its score, strongest first."""
        signs = [firing for firing in self.firings if firing.sustaining_points]
        return sorted(signs, key=lambda firing: -firing.sustaining_points)

    @property
    def conclusions(self) -> Mapping[str, list[str]]:
        """The names of the fired rules that drew each conclusion."""
        rules_by_conclusion: dict[str, list[str]] = {}
        for firing in self.firings:
            for name in firing.rule.conclusions:
                rules_by_conclusion.setdefault(name, []).append(firing.rule.name)
        return rules_by_conclusion

    def is_overruled(self, firing: RuleFiring) -> bool:
        """Return whether `firing` gave a verdict that one of higher priority replaced."""
        return bool(firing.rule.verdicts) and self.verdict not in firing.rule.verdicts


def build_traces(inference: InferenceResult) -> list[Trace]:
    """Return one trace for each subject of `inference`."""
    evaluator = inference.session.evaluator
    rule_set, knowledge_base = evaluator.rule_set, evaluator.rule_set.knowledge_base
    is_concluded: Mapping[str, BoolArray] = {
        name: np.any([inference.fired_by_rule[rule] for rule in rules], axis=0)
        for name, rules in knowledge_base.rules_by_conclusion.items()
    }
    firings: list[list[RuleFiring]] = [[] for _ in inference.score]
    signs = find_sustaining_signs(inference)
    for rule in sort_rules_by_weight(knowledge_base):
        if len(subject_indices := np.flatnonzero(inference.fired_by_rule[rule.name])):
            reasons = render_template(
                evaluator, build_reason_template(rule_set, rule), subject_indices
            ).to_pylist()
            advice_texts = render_template(
                evaluator, build_template(rule.inspect or nodes.StringLiteral("")), subject_indices
            ).to_pylist()
            referenced_conclusions = {
                name
                for node in rule_set.expand_lets(rule.firing_condition)
                for name in nodes.list_referenced_names(node)
            } & is_concluded.keys()
            points = inference.get_points(rule.name)
            max_points, topic = knowledge_base.get_effective_points(rule), knowledge_base.get_topic(rule)
            is_starting, shows_group_rate = is_starting_rule(rule), has_group_rate(rule_set, rule)
            for subject_index, reason, advice in zip(subject_indices, reasons, advice_texts, strict=True):
                used_conclusions = tuple(
                    name for name in sorted(referenced_conclusions) if is_concluded[name][subject_index]
                )
                other_members = describe_other_members(evaluator, rule.firing_condition, int(subject_index))
                firings[subject_index].append(
                    RuleFiring(
                        rule,
                        float(points[subject_index]),
                        f"{reason} {other_members}" if other_members else reason,
                        advice,
                        used_conclusions,
                        max_points,
                        topic,
                        is_starting,
                        shows_group_rate,
                        float(signs[rule.name][subject_index]) if rule.name in signs else 0.0,
                    )
                )
    return [
        Trace(
            nodes.VERDICTS[verdict],
            float(score),
            None if np.isnan(probability) else float(probability),
            tuple(sorted(subject_firings, key=lambda firing: (firing.is_starting, -abs(firing.points)))),
        )
        for verdict, score, probability, subject_firings in zip(
            inference.verdict, inference.score, inference.probability, firings, strict=True
        )
    ]
