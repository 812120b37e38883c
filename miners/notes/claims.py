"""Determines which findings are only the customer's word."""

from collections.abc import Sequence

from midas_es.miners.notes.lexicon import CLAIMABLE_CATEGORIES, MAYBE_PREFIX
from midas_es.miners.notes.negation_scope import TaggedSpan, get_clause
from midas_es.miners.notes.phrase_matcher import SKIPPED_TOKEN, PhraseMatcher
from midas_es.miners.notes.tokenizer import SENTENCE_END_TOKEN, Word

MAX_SPEAKER_DISTANCE = 4  # tokens between an attribution word and its speaker


def mark_claims(words: Sequence[Word], spans: Sequence[TaggedSpan], matcher: PhraseMatcher) -> None:
    """Set `is_claimed` on each finding in `spans` that is hearsay and was not verified afterwards."""
    context_lists = matcher.context_lists
    stems = ["" if word.is_guessed else word.stem for word in words]
    if context_lists["reporting_word"].isdisjoint(stems) and context_lists["claimant_word"].isdisjoint(stems):
        return
    excuses = [span for span in spans if span.tag.removeprefix(MAYBE_PREFIX) in CLAIMABLE_CATEGORIES]
    clean_findings = [span for span in spans if span.tag == "clean" or span.is_negated]
    if not excuses and not clean_findings:
        return
    # "Segunda residencia del cliente" and "nothing to report" contain no marker.
    finding_indices = {index for span in (*excuses, *clean_findings) for index in span.word_indices}
    for index in range(len(words)):
        if index in finding_indices or not _is_claim_marker(words, stems, spans, index, matcher):
            continue
        start, end = _get_claim_span(stems, spans, index, matcher)
        clause = get_clause(spans, index)
        for finding in clean_findings:
            # A clean result after a comma is the writer's: "dice que paga mucho, contador correcto".
            finding.is_claimed |= start < finding.end <= min(end, clause.stop)
        is_verified = _is_verified(stems, spans, clause.stop, matcher)
        for finding in excuses:
            if start < finding.end and finding.start < end:
                finding.is_claimed = not is_verified
                # A later "not confirmed" leaves the claim open. It does not deny it.
                if finding.end > clause.stop and stems[finding.end - 1] in context_lists["verifying_word"]:
                    finding.is_negated = False


def _is_claim_marker(
    words: Sequence[Word],
    stems: Sequence[str],
    spans: Sequence[TaggedSpan],
    index: int,
    matcher: PhraseMatcher,
) -> bool:
    context_lists, stem = matcher.context_lists, stems[index]
    claimants, witnesses = context_lists["claimant_word"], context_lists["witness_word"]
    following = stems[index + 1 : index + 1 + MAX_SPEAKER_DISTANCE]
    is_passive = stem in context_lists["passive_word"]
    if stem in context_lists["reporting_word"]:
        clause = get_clause(spans, index)
        subject = stems[clause.start : index]
        if is_passive and (
            index + 1 == clause.stop or claimants.isdisjoint(stems[clause.start : clause.stop])
        ):
            return False  # "customer advised", "reported to the office"
        if not claimants.isdisjoint(subject):
            return witnesses.isdisjoint(subject)
        is_impersonal = subject[-1:] == ["se"]  # "se informa que": the writer reports
        speakers = [*subject, *following[: clause.stop - index - 1]]
        return not is_impersonal and witnesses.isdisjoint(speakers)
    if stem in context_lists["attribution_word"] or (
        stem == "sin" and words[index].is_abbreviation
    ):  # "s/" is also "según"
        for word in following:
            if word in claimants or (is_passive and word in context_lists["location_word"]):
                return word in claimants  # "informado al cliente" names the listener
            if len(word) != 1 and not any(  # one letter is an article: "segundo o cliente"
                word in word_list
                for word_list in (
                    matcher.neutral_words,
                    context_lists["attribution_word"],
                    context_lists["reporting_word"],
                )
            ):
                return False
        return False
    if stem in claimants and following:  # "cliente: casa vacía", "cliente confirma que"
        is_quoted = following[0] == SKIPPED_TOKEN and not words[index].is_abbreviation
        return is_quoted or any(span.tag == "confirmed" and span.start == index + 1 for span in spans)
    return False


def _get_claim_span(
    stems: Sequence[str], spans: Sequence[TaggedSpan], index: int, matcher: PhraseMatcher
) -> tuple[int, int]:
    """Return the token range of the marker at `index`: its sentence, up to the writer's observation."""
    context_lists, clause = matcher.context_lists, get_clause(spans, index)
    end = next(
        (
            later_index
            for later_index in range(clause.stop, len(stems))
            if stems[later_index] == SENTENCE_END_TOKEN
            or stems[later_index] in context_lists["verifying_word"]
            or stems[later_index] in context_lists["witness_word"]
        ),
        len(stems),
    )
    remaining_indices = range(index + 1, clause.stop)
    if stems[index] in context_lists["claimant_word"]:
        is_trailing = False
    elif stems[index] in context_lists["reporting_word"]:
        is_trailing = all(
            stems[later_index] in context_lists["claimant_word"]
            or stems[later_index] in matcher.ignored_stems
            for later_index in remaining_indices
        )
    else:
        is_trailing = not any(span.is_finding and span.end - 1 in remaining_indices for span in spans)
    if not is_trailing:
        return index, end
    # "Vacía (según el titular)" refers back across the stop. "Vacía. Según el titular, ..." does not.
    search_end = clause.start - 1 if end == clause.stop else clause.start
    return next(
        (
            earlier_index
            for earlier_index in reversed(range(search_end))
            if stems[earlier_index] == SENTENCE_END_TOKEN
        ),
        0,
    ), end


def _is_verified(
    stems: Sequence[str], spans: Sequence[TaggedSpan], start: int, matcher: PhraseMatcher
) -> bool:
    """Return whether a clause from token `start` on says only that the writer verified the claim."""
    context_lists = matcher.context_lists
    for index in range(start, len(stems)):
        if stems[index] in context_lists["verifying_word"]:
            clause = get_clause(spans, index)
            other_stems = set(stems[clause.start : clause.stop]) - context_lists["verifying_word"]
            is_doubted = any(span.tag == "doubt" and span.end - 1 in clause for span in spans)
            if not is_doubted and other_stems - context_lists["verifying_filler"] <= matcher.function_words:
                return True
    return False
