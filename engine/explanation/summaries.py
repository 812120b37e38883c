"""Builds the `rules` and `reason` result columns for all subjects at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments
from midas_es.common.formatting import format_signed_number
from midas_es.engine.explanation.rendering import build_reason_template, render_template
from midas_es.engine.explanation.roles import find_sustaining_signs, is_starting_rule, sum_points_by_topic
from midas_es.engine.inference.session import InferenceResult
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language import nodes

MAX_SENTENCE_COUNT = 3
_MIN_POINTS_AGAINST = 2  # a weaker rule against a suspect gets no sentence
# These are parts of the `reason` column, so they are never translated.
NO_VERDICT_MESSAGE = "No rule gave a verdict."
_AGAINST_PREFIX = "Against a loss: "
_DEFAULT_TOPIC = "Rules without a topic"  # not the file name, on which a result must not depend
_TOPICS_PREFIX = "Points by topic: "
_RELATIVE_TOPICS_PREFIX = "Points by topic, counted from where every customer starts: "
SUSPECT_INDEX = nodes.VERDICTS.index("suspect")


def sort_rules_by_weight(knowledge_base: KnowledgeBase) -> list[nodes.Rule]:
    """Return the rules of `knowledge_base` in descending order of their absolute effective points."""
    return sorted(
        knowledge_base.rules.values(), key=lambda rule: -abs(knowledge_base.get_effective_points(rule))
    )


def _sort_by_subject(
    index_groups: Sequence[Array], sort_key_groups: Sequence[Array], subject_count: int
) -> tuple[Array, Array]:
    """Return the concatenated `index_groups`, and their stable order by subject, then `sort_key_groups`."""
    subject_indices = np.concatenate([np.zeros(0, int), *index_groups])
    sort_keys = np.concatenate([np.zeros(0, np.int8), *sort_key_groups])
    compact_indices = subject_indices.astype(np.min_scalar_type(subject_count))
    return subject_indices, np.lexsort((sort_keys, compact_indices))


def _rank_positive_firings(
    get_points: Callable[[str], FloatArray], rules: Sequence[nodes.Rule], is_eligible: Array
) -> Iterator[tuple[nodes.Rule, Array, Array]]:
    """Yield each of `rules`, the eligible subjects for which `get_points` is positive, and its rank there."""
    index_groups, sort_key_groups = [], []
    for rule in rules:
        points = get_points(rule.name)
        index_groups.append(np.flatnonzero(is_eligible & (points > 0)))
        sort_key_groups.append(-points[index_groups[-1]])
    subject_indices, order = _sort_by_subject(index_groups, sort_key_groups, len(is_eligible))
    segments = Segments(np.bincount(subject_indices, minlength=len(is_eligible)))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - segments.repeat_per_row(segments.starts)
    rank_groups = np.split(ranks, np.cumsum([len(group) for group in index_groups], dtype=int))
    yield from zip(rules, index_groups, rank_groups[:-1], strict=True)


def _join_texts_per_subject(
    texts: pa.Array,
    index_groups: Sequence[Array],
    sort_key_groups: Sequence[Array],
    subject_count: int,
    has_text_per_subject: bool,
) -> pa.Array:
    """Join `texts` by subject, in the order of `sort_key_groups`.

    `texts` has one entry per group of `index_groups` or, with `has_text_per_subject`, one per index.
    """
    subject_indices, order = _sort_by_subject(index_groups, sort_key_groups, subject_count)
    if not has_text_per_subject:
        order = np.repeat(np.arange(len(index_groups)), [len(group) for group in index_groups])[order]
    offsets = np.append(0, np.cumsum(np.bincount(subject_indices, minlength=subject_count)))
    lists = pa.LargeListArray.from_arrays(offsets, texts.cast(pa.large_string()).take(order))
    return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))


def build_rules_column(inference: InferenceResult) -> pa.Array:
    """Return the names of the rules that fired for each subject of `inference`, most points first.

    A starting rule comes last, whatever its points.
    """
    rules = sort_rules_by_weight(inference.session.evaluator.rule_set.knowledge_base)
    names = [rule.name for rule in rules]
    index_groups = [np.flatnonzero(inference.fired_by_rule[name]) for name in names]
    sort_key_groups = [
        np.ones(len(indices)) if is_starting_rule(rule) else -np.abs(inference.get_points(rule.name)[indices])
        for rule, indices in zip(rules, index_groups, strict=True)
    ]
    return _join_texts_per_subject(
        pa.array(names, pa.string()),
        index_groups,
        sort_key_groups,
        len(inference.score),
        has_text_per_subject=False,
    )


def _iter_reasons_against(
    inference: InferenceResult, rules: Sequence[nodes.Rule], is_eligible: Array
) -> Iterator[tuple[pa.Array, IntArray]]:
    """Yield the sentences and indices of the eligible subjects, by the one of `rules` that subtracts most."""
    evaluator = inference.session.evaluator

    def get_subtracted_points(name: str) -> FloatArray:
        points = -inference.get_points(name)
        return np.where(points >= _MIN_POINTS_AGAINST, points, 0.0)

    for rule, subject_indices, ranks in _rank_positive_firings(get_subtracted_points, rules, is_eligible):
        if len(selected_indices := subject_indices[ranks == 0]):
            template = [_AGAINST_PREFIX, *build_reason_template(evaluator.rule_set, rule)]
            yield render_template(evaluator, template, selected_indices), selected_indices


def _format_topic_points(inference: InferenceResult, subject_indices: IntArray) -> tuple[pa.Array, IntArray]:
    """Return the points by topic, and the indices, of those `subject_indices` that have several topics."""
    starting_points, points_by_topic = sum_points_by_topic(inference, subject_indices, _DEFAULT_TOPIC)
    texts, selected_indices = [], []
    columns = [points.tolist() for points in (subject_indices, starting_points, *points_by_topic.values())]
    for subject_index, start, *topic_points in zip(*columns, strict=True):
        terms = sorted(zip(points_by_topic, topic_points, strict=True), key=lambda term: -term[1])
        labels = [f"{topic} {format_signed_number(points)}" for topic, points in terms if points]
        if len(labels) > 1:
            texts.append(f"{_RELATIVE_TOPICS_PREFIX if start else _TOPICS_PREFIX}{'; '.join(labels)}.")
            selected_indices.append(subject_index)
    return pa.array(texts, pa.string()), np.array(selected_indices, int)


def build_reason_column(inference: InferenceResult) -> pa.Array:
    """Return up to `MAX_SENTENCE_COUNT` reasons for the verdict of each subject of `inference`.

    A suspect gets its rules with the most points, or its sustaining signs and the rule that gave the verdict.
    The strongest rule against it and its points by topic follow. Any other subject gets the rule that gave
    the verdict, then the rules without points that explain it, then those with points.
    """
    evaluator, subject_count = inference.session.evaluator, len(inference.score)
    rule_set, knowledge_base = evaluator.rule_set, evaluator.rule_set.knowledge_base
    is_suspect = inference.verdict == SUSPECT_INDEX
    remaining_counts = np.full(subject_count, MAX_SENTENCE_COUNT, np.int8)
    texts, index_groups, position_groups = [], [], []

    def append_sentences(rule: nodes.Rule, subject_indices: Array, positions: Array) -> None:
        if len(subject_indices):
            remaining_counts[subject_indices] -= 1
            texts.append(render_template(evaluator, build_reason_template(rule_set, rule), subject_indices))
            index_groups.append(subject_indices)
            position_groups.append(positions.astype(np.int8))

    def append_reason(rule: nodes.Rule, is_eligible: Array) -> None:
        subject_indices = np.flatnonzero(
            inference.fired_by_rule[rule.name] & is_eligible & (remaining_counts > 0)
        )
        append_sentences(rule, subject_indices, MAX_SENTENCE_COUNT - remaining_counts[subject_indices])

    def append_reasons_by_points(
        candidate_rules: Sequence[nodes.Rule],
        is_eligible: Array,
        get_points: Callable[[str], FloatArray] = inference.get_points,
        max_count: int = MAX_SENTENCE_COUNT,
    ) -> None:
        first_positions = MAX_SENTENCE_COUNT - remaining_counts
        for rule, subject_indices, ranks in _rank_positive_firings(get_points, candidate_rules, is_eligible):
            positions = first_positions[subject_indices] + ranks
            is_included = positions < max_count
            append_sentences(rule, subject_indices[is_included], positions[is_included])

    def append_suffix(suffixes: pa.Array, subject_indices: IntArray) -> None:
        texts.append(suffixes)
        index_groups.append(subject_indices)
        position_groups.append(np.full(len(subject_indices), MAX_SENTENCE_COUNT, np.int8))

    rules = [rule for rule in sort_rules_by_weight(knowledge_base) if not is_starting_rule(rule)]
    positive_rules = [rule for rule in rules if knowledge_base.get_effective_points(rule) > 0]
    negative_rules = [rule for rule in rules if knowledge_base.get_effective_points(rule) < 0]
    verdict_rules = [
        (rule, inference.verdict == nodes.VERDICTS.index(verdict))
        for rule in rules
        for verdict in rule.verdicts
    ]
    signs = find_sustaining_signs(inference)
    sign_rules = [rule for rule in rules if rule.name in signs]
    append_reasons_by_points(sign_rules, is_suspect, signs.__getitem__, MAX_SENTENCE_COUNT - 1)
    is_sustained = remaining_counts < MAX_SENTENCE_COUNT
    append_reasons_by_points(positive_rules, is_suspect & ~is_sustained)
    for rule, has_verdict in verdict_rules:
        is_explained = is_suspect & ~is_sustained & (remaining_counts < MAX_SENTENCE_COUNT)
        append_reason(rule, has_verdict & ~is_explained)
    unexplained_indices = np.flatnonzero(remaining_counts == MAX_SENTENCE_COUNT)
    texts.append(pa.repeat(NO_VERDICT_MESSAGE, len(unexplained_indices)))
    index_groups.append(unexplained_indices)
    position_groups.append(np.full(len(unexplained_indices), -1, np.int8))
    for rule in rules:
        if rule.because and not rule.points and not rule.verdicts:
            append_reason(rule, ~is_suspect)
    append_reasons_by_points(
        [rule for rule in positive_rules if not rule.verdicts], ~is_suspect & (inference.score > 0)
    )
    for reasons, subject_indices in _iter_reasons_against(inference, negative_rules, is_suspect):
        append_suffix(reasons, subject_indices)
    append_suffix(*_format_topic_points(inference, np.flatnonzero(is_suspect)))
    return _join_texts_per_subject(
        pa.concat_arrays(texts), index_groups, position_groups, subject_count, has_text_per_subject=True
    )
