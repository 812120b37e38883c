"""Resolves which findings each cue of negation, uncertainty or dismissal applies to."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from midas_es.miners.notes.lexicon import CUE_LISTS
from midas_es.miners.notes.phrase_matcher import PhraseMatch, PhraseMatcher
from midas_es.miners.notes.tokenizer import SENTENCE_END_TOKEN, Word

_TAG_BY_PUNCTUATION = {SENTENCE_END_TOKEN: "clause_break", ",": "comma", "?": "question", "/": "or_word"}
_CLAUSE_END_TAGS = {"clause_break", "comma", "question"}
OTHER_WORD_TAG = "other word"
MAX_UNCERTAINTY_DISTANCE = 5  # other words between "posible" and its finding
MAX_NEGATOR_DISTANCE = 2  # other words skipped_tags which a negator still casts doubt
MAX_NEIGHBOR_CUE_DISTANCE = 1  # other words between a finding and the neighbour it is about


@dataclass(slots=True)
class TaggedSpan:
    """A finding, a cue, or a word that is neither. Linking and seeing words are left out."""

    start: int
    end: int
    tag: str
    is_finding: bool = False
    is_negated: bool = False
    is_uncertain: bool = False
    is_claimed: bool = False  # it is the customer who says so
    word_indices: tuple[int, ...] = ()  # the tokens of its phrase, which `include_cue` leaves unchanged

    def include_cue(self, cue: TaggedSpan) -> None:
        """Extend this span to cover `cue`."""
        self.start, self.end = min(self.start, cue.start), max(self.end, cue.end)


def resolve_scopes(
    words: Sequence[Word], matches: Sequence[PhraseMatch], matcher: PhraseMatcher
) -> list[TaggedSpan]:
    """Return the tagged spans of `words`, with each finding marked as affirmed, negated or uncertain."""
    spans = list(iter_tagged_spans(words, matches, matcher.ignored_stems))
    for index, span in enumerate(spans):
        if span.tag in ("negator", "ruled_out"):
            for finding in _find_negated_findings(spans, index):
                finding.is_negated = True
                finding.include_cue(span)
        elif span.tag in ("doubt", "question"):
            for finding in _find_uncertain_findings(spans, index):
                finding.is_uncertain = True
                finding.include_cue(span)
        elif span.tag in ("set_aside", "set_aside_after"):
            for finding in _find_dismissed_findings(spans, index):
                finding.tag = "harmless"
        elif span.tag == "next_door":
            _discard_neighbor_findings(spans, index)
        elif span.tag == "own_word":
            for later_span in takewhile(
                lambda later_span: later_span.tag not in _CLAUSE_END_TAGS, spans[index:]
            ):
                later_span.is_claimed = True
        elif span.tag == "vacant" and _is_unrelated_to_premises(spans, index, words, matcher):
            span.tag = "harmless"
        elif span.tag == "confirmed":
            for finding in _find_preceding_findings(spans, index, skipped_tags=_CLAUSE_END_TAGS):
                finding.is_uncertain = False
    return spans


def get_clause(spans: Sequence[TaggedSpan], index: int) -> range:
    """Return the token indices of the clause that contains token `index`."""
    start = 0
    for span in spans:
        if span.tag in _CLAUSE_END_TAGS:
            if span.start > index:
                return range(start, span.start)
            start = min(span.end, index)
    return range(start, spans[-1].start)


def iter_tagged_spans(
    words: Sequence[Word], matches: Sequence[PhraseMatch], ignored_stems: Container[str]
) -> Iterator[TaggedSpan]:
    """Yield a span per match and per unmatched word not in `ignored_stems`, then a final clause break."""
    next_index = 0
    for match in (*matches, PhraseMatch(len(words), len(words), "clause_break")):
        for index in range(next_index, match.start):
            if words[index].stem not in ignored_stems:
                yield TaggedSpan(index, index + 1, _TAG_BY_PUNCTUATION.get(words[index].stem, OTHER_WORD_TAG))
        yield TaggedSpan(
            match.start,
            match.end,
            match.name,
            match.name not in CUE_LISTS,
            match.inner_cue == "negator",
            match.inner_cue == "doubt",
            word_indices=match.word_indices,
        )
        next_index = match.end


def _find_negated_findings(spans: list[TaggedSpan], index: int) -> list[TaggedSpan]:
    preceding, following = _find_preceding_findings(spans, index), _find_following_findings(spans, index)
    if spans[index].tag == "ruled_out" and preceding:
        # Between two findings, it is tampering that gets ruled out: "parado descartado fraude".
        return following if following and following[0].tag == "tamper" != preceding[0].tag else preceding
    if following:
        return following
    ends_clause = spans[index + 1].tag in (*_CLAUSE_END_TAGS, "confirmed")
    if preceding and ends_clause and spans[index].end == spans[index + 1].start:  # "fraude: no"
        return preceding
    if ends_clause or spans[index].tag == "ruled_out":
        # A later clause can answer a suspicion ("bypass? none seen"), but not undo a finding.
        earlier_findings = _find_preceding_findings(spans, index, skipped_tags=_CLAUSE_END_TAGS)
        return [
            finding
            for finding in earlier_findings
            if finding.is_uncertain or (spans[index].tag == "ruled_out" and _is_standalone_cue(spans, index))
        ]
    # In "no se xxx fraude" the negator may belong to either word. That is not enough to accuse anybody.
    for finding in _find_following_findings(spans, index, max_distance=MAX_NEGATOR_DISTANCE):
        finding.is_uncertain |= finding.tag in ("tamper", "clean")
    return []


def _find_dismissed_findings(spans: list[TaggedSpan], index: int) -> list[TaggedSpan]:
    if spans[index].tag == "set_aside_after":
        return [finding for finding in _find_preceding_findings(spans, index) if finding.tag == "tamper"]
    while spans[index + 1].tag == OTHER_WORD_TAG and spans[index + 2].tag == "or_word":  # "seals or bypass"
        index += 2
    findings = _find_following_findings(spans, index)
    return [] if findings and spans[index + len(findings) + 1].tag == "confirmed" else findings


def _discard_neighbor_findings(spans: list[TaggedSpan], index: int) -> None:
    is_negated = spans[index + 1].tag == "negator"  # "neighbour has no bypass" is no clean visit either
    following_findings = _find_following_findings(spans, index + is_negated)
    for finding in following_findings or _find_preceding_findings(
        spans, index, max_distance=MAX_NEIGHBOR_CUE_DISTANCE
    ):
        if (
            finding.tag == "tamper" and not following_findings
        ):  # "cable directo a casa del vecino" may be either's doing
            finding.is_uncertain = True
        elif finding.tag != "no_access":
            finding.tag = "harmless"


def _is_unrelated_to_premises(
    spans: list[TaggedSpan], index: int, words: Sequence[Word], matcher: PhraseMatcher
) -> bool:
    """Return whether a vague word is adjacent to a noun other than the premises: "empty bottle"."""

    def get_stems(first: TaggedSpan, last: TaggedSpan) -> set[str]:
        return {word.stem for word in words[first.start : last.end]}

    if not get_stems(spans[index], spans[index]) - matcher.ignored_stems <= matcher.vague_stems:
        return False
    adjacent_spans = spans[max(index - 1, 0) : index + 2]
    adjacent_stems = get_stems(
        adjacent_spans[0] if index else TaggedSpan(0, 0, OTHER_WORD_TAG), adjacent_spans[-1]
    )
    return any(span.tag == OTHER_WORD_TAG for span in adjacent_spans) and adjacent_stems.isdisjoint(
        matcher.premises_stems
    )


def _is_standalone_cue(spans: list[TaggedSpan], index: int) -> bool:
    """Return whether the cue at `index` is its whole clause: "Fraude. Descartado."."""
    previous_span, cue, next_span = spans[index - 1 : index + 2]
    return previous_span.end == cue.start and cue.end == next_span.start and next_span.tag in _CLAUSE_END_TAGS


def _find_uncertain_findings(spans: list[TaggedSpan], index: int) -> list[TaggedSpan]:
    if spans[index].tag == "question":
        return _find_preceding_findings(spans, index, max_distance=MAX_NEGATOR_DISTANCE)
    ends_clause = spans[index + 1].tag in _CLAUSE_END_TAGS
    return _find_following_findings(
        spans, index, max_distance=MAX_UNCERTAINTY_DISTANCE
    ) or _find_preceding_findings(spans, index, skipped_tags={"comma"} if ends_clause else ())


def _find_following_findings(spans: list[TaggedSpan], index: int, max_distance: int = 0) -> list[TaggedSpan]:
    """Return the clause's next finding, and those listed with it: "magnet, jumper or bypass"."""
    index += 1
    while spans[index].tag in ("doubt", "confirmed", "or_word") or (
        spans[index].tag == OTHER_WORD_TAG and max_distance
    ):
        max_distance -= spans[index].tag == OTHER_WORD_TAG
        index += 1
    findings: list[TaggedSpan] = []
    confirmed_count = 0  # after a comma, a finding belongs to the list only if "or" or "ni" is still to come
    while spans[index].is_finding:
        findings.append(spans[index])
        next_span = spans[index + 1]
        is_same_finding = next_span.is_finding and _is_same_finding(spans[index], next_span)
        if len(findings) == 1 or spans[index - 1].tag != "comma" or next_span.tag == "or_word":
            confirmed_count = len(findings)
        if not (is_same_finding or next_span.tag in ("or_word", "comma")):
            break
        index += 1 if is_same_finding else 2
    return findings[:confirmed_count]


def _is_same_finding(first: TaggedSpan, second: TaggedSpan) -> bool:
    """Return whether the spans are one phrase in two lists, or adjacent synonyms: "no bypass jumper"."""
    return first.start == second.start or (first.tag == second.tag and first.end == second.start)


def _find_preceding_findings(
    spans: list[TaggedSpan], index: int, skipped_tags: Container[str] = (), max_distance: int = 0
) -> list[TaggedSpan]:
    """Return the finding before `index`, and those that "or" joins to it."""
    index -= 1
    while index >= 0 and (
        spans[index].tag in skipped_tags
        or spans[index].tag == "doubt"
        or (spans[index].tag == OTHER_WORD_TAG and max_distance)
    ):
        max_distance -= spans[index].tag == OTHER_WORD_TAG
        index -= 1
    findings = []
    while index >= 0 and spans[index].is_finding:
        findings.append(spans[index])
        if index and spans[index - 1].tag == "or_word":
            index -= 2
        else:
            index = index - 1 if index and spans[index - 1].start == spans[index].start else -1
    return findings
