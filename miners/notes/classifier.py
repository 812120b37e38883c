"""Classifies inspectors' notes into Boolean facts, and locates the words that decided each."""

from collections.abc import Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy from numpy.typing import NDArray

from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType, Symbol
from midas_es.miners.notes.claims import mark_claims
from midas_es.miners.notes.context import apply_context
from midas_es.miners.notes.lexicon import (
    CLAIMABLE_CATEGORIES,
    CLAIMED_PREFIX,
    CUE_LISTS,
    MAYBE_PREFIX,
    OCCUPIED_LIST,
    SOLAR_ONLY_FACT,
    STANDARD_CATEGORIES,
    TROUBLE_LIST,
    Lexicon,
    list_categories,
)
from midas_es.miners.notes.negation_scope import TaggedSpan, resolve_scopes
from midas_es.miners.notes.phrase_matcher import PhraseMatch, PhraseMatcher, remove_overlapping_matches
from midas_es.miners.notes.tokenizer import TOKEN_PATTERN

_COMPETING_CATEGORIES = {TROUBLE_LIST, OCCUPIED_LIST, *STANDARD_CATEGORIES} | {
    MAYBE_PREFIX + name for name in STANDARD_CATEGORIES
}
_LOW_USE_FACTS = {"low_use", MAYBE_PREFIX + "low_use", CLAIMED_PREFIX + "low_use"}
_NON_CLEAN_CATEGORIES = {"tamper", "fault", "no_access"}
_UNCERTAIN_LOSS_FACTS = {MAYBE_PREFIX + "tamper", MAYBE_PREFIX + "fault"}
_FACT_DESCRIPTIONS = {
    "tamper": Message("note-fact.tamper", "The note reports tampering or theft."),
    "maybe_tamper": Message("note-fact.maybe-tamper", "The note reports tampering or theft, but with doubt."),
    "fault": Message("note-fact.fault", "The note reports a faulty meter."),
    "maybe_fault": Message("note-fact.maybe-fault", "The note reports a faulty meter, but with doubt."),
    "clean": Message("note-fact.clean", "The note reports that all was in order."),
    "maybe_clean": Message(
        "note-fact.maybe-clean", "The note reports that all was in order, but with doubt."
    ),
    "vacant": Message("note-fact.vacant", "The note reports empty premises."),
    "maybe_vacant": Message("note-fact.maybe-vacant", "The note reports empty premises, but with doubt."),
    "low_use": Message("note-fact.low-use", "The note reports a reason for low use."),
    "maybe_low_use": Message(
        "note-fact.maybe-low-use", "The note reports a reason for low use, but with doubt."
    ),
    "no_access": Message("note-fact.no-access", "The note reports that the crew could not get in."),
    "maybe_no_access": Message(
        "note-fact.maybe-no-access", "The note reports that the crew could not get in, but with doubt."
    ),
    "claimed_vacant": Message(
        "note-fact.claimed-vacant", "The note reports empty premises, but only as the customer's word."
    ),
    "claimed_low_use": Message(
        "note-fact.claimed-low-use", "The note reports a reason for low use, but only as the customer's word."
    ),
    SOLAR_ONLY_FACT: Message(
        "note-fact.solar-only", "The note's only reason for low use is solar generation."
    ),
}

_Finding = tuple[int, int, str]  # start token index, end token index, fact name


@dataclass(frozen=True)
class HighlightSpan:
    """The characters `note[start:end]` that put a note in `category`."""

    start: int
    end: int
    category: str


def build_note_symbols(lexicon: Lexicon) -> dict[str, Symbol]:
    """Return the Boolean facts that `lexicon` gives every note."""
    descriptions: dict[str, Message] = {}
    for name in list_categories(lexicon):
        descriptions[name] = (
            _FACT_DESCRIPTIONS[name]
            if name in STANDARD_CATEGORIES
            else Message("note-fact.custom", "The note reports one of the terms `{name}`.", name=name)
        )
        descriptions[MAYBE_PREFIX + name] = _FACT_DESCRIPTIONS.get(MAYBE_PREFIX + name) or Message(
            "note-fact.maybe-custom", "The note reports one of the terms `{name}`, but with doubt.", name=name
        )
    for name in (*(CLAIMED_PREFIX + category for category in CLAIMABLE_CATEGORIES), SOLAR_ONLY_FACT):
        descriptions[name] = _FACT_DESCRIPTIONS[name]
    return {name: Symbol(DataType.YES_NO, description) for name, description in descriptions.items()}


class NoteClassifier:
    """A compiled lexicon that classifies any number of notes."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.fact_names = list(build_note_symbols(lexicon))
        self._phrase_matcher = PhraseMatcher(lexicon)

    def classify_notes(self, notes: Sequence[str]) -> dict[str, NDArray[np.bool_]]:
        """Return one Boolean column per name in `fact_names`, with a row for each of `notes`."""
        row_by_note: dict[str, int] = {}
        rows = np.array([row_by_note.setdefault(note, len(row_by_note)) for note in notes], dtype=np.intp)
        columns = {name: np.zeros(len(row_by_note), dtype=bool) for name in self.fact_names}
        for note, row in row_by_note.items():
            for _, _, name in self._extract_findings(note):
                columns[name][row] = True
        return {name: column[rows] for name, column in columns.items()}

    def find_highlights(self, note: str) -> list[HighlightSpan]:
        """Return the deciding words of `note` in order. Spans overlap where words decide two facts."""
        spans = [token.span() for token in TOKEN_PATTERN.finditer(note)]
        findings = [finding for finding in self._extract_findings(note) if finding[2] != SOLAR_ONLY_FACT]
        return [HighlightSpan(spans[start][0], spans[end - 1][1], name) for start, end, name in findings]

    def _extract_findings(self, note: str) -> list[_Finding]:
        words = self._phrase_matcher.tokenize_note(note)
        matches = self._phrase_matcher.find_matches(words)
        findings: list[TaggedSpan] = []
        for competing_matches in _group_competing_matches(matches):
            spans = resolve_scopes(words, remove_overlapping_matches(competing_matches), self._phrase_matcher)
            apply_context(words, spans, self._phrase_matcher)
            mark_claims(words, spans, self._phrase_matcher)
            findings += [span for span in spans if span.is_finding and span.tag != "harmless"]
        facts = _resolve_contradictions(
            sorted({(span.start, span.end, name) for span in findings if (name := _get_fact_name(span))})
        )
        reasons = [(start, end) for start, end, name in facts if name in _LOW_USE_FACTS]
        solar_words = self._phrase_matcher.context_lists["solar_word"]
        if reasons and all(
            any(word.stem in solar_words for word in words[start:end]) for start, end in reasons
        ):
            facts.append((*reasons[0], SOLAR_ONLY_FACT))
        return facts


def classify_notes(notes: Sequence[str], lexicon: Lexicon) -> dict[str, NDArray[np.bool_]]:
    """Return one Boolean column per fact of `lexicon`, with a row for each of `notes`."""
    return NoteClassifier(lexicon).classify_notes(notes)


def find_highlights(note: str, lexicon: Lexicon) -> list[HighlightSpan]:
    """Return the deciding words of `note`. For many notes, reuse a `NoteClassifier`."""
    return NoteClassifier(lexicon).find_highlights(note)


def _group_competing_matches(matches: list[PhraseMatch]) -> list[list[PhraseMatch]]:
    """Put each custom category in its own group, so that it competes with no other for tokens."""
    names = {match.name for match in matches} - CUE_LISTS
    if names <= _COMPETING_CATEGORIES:
        return [matches] if names else []
    groups = [{name} for name in names - _COMPETING_CATEGORIES]
    if standard_names := names & _COMPETING_CATEGORIES:
        groups.append(standard_names)
    return [
        [match for match in matches if match.name in group or match.name in CUE_LISTS] for group in groups
    ]


def _get_fact_name(finding: TaggedSpan) -> str | None:
    if finding.is_claimed and (finding.is_negated or finding.tag == "clean"):
        return None
    if finding.is_negated:
        # Whoever looked for tampering and found none reports a clean visit. "Not stopped" says less.
        return "clean" if finding.tag in ("tamper", TROUBLE_LIST) else None
    if finding.tag == TROUBLE_LIST:
        return None
    if finding.is_claimed and (name := finding.tag.removeprefix(MAYBE_PREFIX)) in CLAIMABLE_CATEGORIES:
        return CLAIMED_PREFIX + name
    return MAYBE_PREFIX + finding.tag.removeprefix(MAYBE_PREFIX) if finding.is_uncertain else finding.tag


def _resolve_contradictions(findings: list[_Finding]) -> list[_Finding]:
    """Drop those of one note's `findings` that another finding overrides."""
    last_start_by_fact = {name: start for start, _, name in findings}
    dropped_facts = {MAYBE_PREFIX + name for name in last_start_by_fact}
    dropped_facts |= {CLAIMED_PREFIX + name.removeprefix(MAYBE_PREFIX) for name in last_start_by_fact}
    dropped_facts |= {OCCUPIED_LIST, MAYBE_PREFIX + OCCUPIED_LIST}
    if OCCUPIED_LIST in last_start_by_fact or MAYBE_PREFIX + OCCUPIED_LIST in last_start_by_fact:
        dropped_facts |= {"vacant", MAYBE_PREFIX + "vacant", CLAIMED_PREFIX + "vacant"}
    if "clean" in last_start_by_fact:
        # "Suspected bypass, all in order" is clean. "All in order, but a bypass is suspected" is not.
        if _NON_CLEAN_CATEGORIES & last_start_by_fact.keys() or any(
            last_start_by_fact.get(name, -1) >= last_start_by_fact["clean"] for name in _UNCERTAIN_LOSS_FACTS
        ):
            dropped_facts.add("clean")
        else:
            dropped_facts |= _UNCERTAIN_LOSS_FACTS
    return [finding for finding in findings if finding[2] not in dropped_facts]
