"""Determines whether a finding of tampering or a fault is said of the electricity meter."""

from collections.abc import Iterable, Sequence, Set
from enum import Enum, auto

from midas_es.miners.notes.lexicon import MAYBE_PREFIX
from midas_es.miners.notes.negation_scope import OTHER_WORD_TAG, TaggedSpan, get_clause
from midas_es.miners.notes.phrase_matcher import PhraseMatcher
from midas_es.miners.notes.tokenizer import Word

LOSS_CATEGORIES = {"tamper", "fault", MAYBE_PREFIX + "tamper", MAYBE_PREFIX + "fault"}
MAX_UNKNOWN_WORDS = 2  # between a finding and a wiring word, or any electrical word if there is evidence
_OTHER_SUBJECT_LISTS = frozenset({"unrelated_word", "other_utility_word", "topic_word"})
_NO_LISTS: frozenset[str] = frozenset()


class Relevance(Enum):
    """Whether a finding refers to the electricity meter."""

    RELEVANT = auto()
    UNCLEAR = auto()
    UNRELATED = auto()


def apply_context(words: Sequence[Word], spans: Sequence[TaggedSpan], matcher: PhraseMatcher) -> None:
    """Mark each loss finding in `spans` as uncertain if it is unclear, or harmless if it is unrelated."""
    findings = [span for span in spans if span.tag in LOSS_CATEGORIES]
    if not findings:
        return
    word_lists = [matcher.lists_by_stem.get(word.stem, _NO_LISTS) for word in words]
    has_other_subject = not _OTHER_SUBJECT_LISTS.isdisjoint(_NO_LISTS.union(*word_lists))
    contexts = [
        _FindingContext(words, word_lists, spans, finding, matcher)
        for finding in findings
        if has_other_subject or not _is_unambiguous(finding, word_lists)
    ]
    for context, relevance in [(context, context.get_relevance()) for context in contexts]:
        if relevance is Relevance.UNRELATED:
            context.finding.tag = "harmless"
        elif context.finding.is_negated and context.is_negator_consumed():
            context.finding.is_negated, context.finding.is_uncertain = False, True
        elif relevance is Relevance.UNCLEAR:
            context.finding.is_uncertain = True


def _is_unambiguous(finding: TaggedSpan, word_lists: Sequence[Set[str]]) -> bool:
    """Return whether `finding` is an unambiguous phrase without gaps, which needs no context check."""
    indices = finding.word_indices
    if finding.is_negated or len(indices) <= indices[-1] - indices[0]:
        return False
    list_names = _NO_LISTS.union(*word_lists[indices[0] : indices[-1] + 1])
    return "meter_word" in list_names or "ambiguous_word" not in list_names


class _FindingContext:
    """The words around one finding.

    `left_indices` and `right_indices` are the token indices of its clause on each side, nearest first.
    """

    def __init__(
        self,
        words: Sequence[Word],
        word_lists: Sequence[Set[str]],
        spans: Sequence[TaggedSpan],
        finding: TaggedSpan,
        matcher: PhraseMatcher,
    ) -> None:
        self.finding, self.spans, self.words = finding, spans, words
        self.word_indices = finding.word_indices
        # The names of the lists that contain each token. A guessed spelling is no context.
        self.word_lists = [
            _NO_LISTS if word.is_guessed and index not in self.word_indices else word_lists[index]
            for index, word in enumerate(words)
        ]
        self.clause = get_clause(spans, self.word_indices[0])
        self.left_indices = range(self.word_indices[0] - 1, self.clause.start - 1, -1)
        self.right_indices = range(self.word_indices[-1] + 1, self.clause.stop)
        self.gap_indices = [
            index
            for index in range(self.word_indices[0], self.word_indices[-1])
            if index not in self.word_indices
        ]
        self.is_tamper = finding.tag.endswith("tamper")
        self.neutral_indices = {
            index
            for index, word in enumerate(words)
            if word.stem in matcher.neutral_words and not word.is_guessed
        }
        for span in spans:
            # Cues, phrases such as "sin tapa", and findings that agree with this one.
            if span.word_indices and (
                (not span.is_finding and span.tag != "harmless")
                or words[span.word_indices[0]].stem in matcher.negators
                or span.tag.removeprefix(MAYBE_PREFIX) == finding.tag.removeprefix(MAYBE_PREFIX)
                or (span.tag != "harmless" and self._has_listed_word(span.word_indices, "meter_word"))
            ):
                self.neutral_indices.update(span.word_indices)

    def get_relevance(self) -> Relevance:
        """Return whether the finding refers to the electricity meter."""
        names_meter = self._has_listed_word(self.word_indices, "meter_word", "wiring_word")
        is_ambiguous = not names_meter and self._has_listed_word(self.word_indices, "ambiguous_word")
        if self._is_other_utility() or self._is_removed():
            return Relevance.UNRELATED
        if not is_ambiguous:
            return self._get_explicit_relevance()
        is_attached = self._is_attached(self.right_indices) or self._is_attached(self.left_indices)
        if self._is_topic():
            return Relevance.UNCLEAR if is_attached else Relevance.UNRELATED
        if self._is_possessive_meter():
            return Relevance.RELEVANT
        if self._has_unrelated_modifier():
            is_wiring = self._has_listed_word(self.clause, "wiring_word")
            return Relevance.UNCLEAR if is_wiring else Relevance.UNRELATED
        if is_attached or self._has_supply_word() or self._is_standalone_finding():
            return Relevance.RELEVANT
        is_unrelated = self._has_listed_word(self.clause, "unrelated_word", "other_utility_word")
        if (
            self.is_tamper
            and self._has_listed_word(self.right_indices[:1], "qualifying_word")
            and not is_unrelated
        ):
            return Relevance.RELEVANT
        is_supported = self.is_tamper and self._has_listed_word(self.clause, "evidence_word", "purpose_word")
        return Relevance.UNRELATED if is_unrelated and not is_supported else Relevance.UNCLEAR

    def is_negator_consumed(self) -> bool:
        """Return whether the negator may belong to a noun before the finding: "no power meter bypassed"."""
        crossed_indices = range(self.finding.start + 1, self.word_indices[0])
        if self._has_listed_word(crossed_indices, "location_word", "genitive_word", "purpose_word"):
            return False
        if any(span.is_finding and span.word_indices[0] in crossed_indices for span in self.spans):
            return False
        nouns = [index for index in (*crossed_indices, self.word_indices[0]) if self._is_electrical(index)]
        if not nouns or nouns[0] not in crossed_indices:
            return False
        return len(nouns) > 1 or (nouns[0] > crossed_indices.start and self._is_attached(self.right_indices))

    def _get_explicit_relevance(self) -> Relevance:
        """Return the relevance of an unambiguous phrase, which may still describe something else."""
        if self._has_unrelated_modifier() and not self._is_possessive_meter():
            return Relevance.UNCLEAR if self.is_tamper else Relevance.UNRELATED
        has_free_word = any(
            not self._is_neutral(index) and "setting_word" not in self.word_lists[index]
            for index in self.gap_indices
        )
        if self.words[self.word_indices[0]].is_generic_device and has_free_word:  # "equipo de sonido roto"
            return Relevance.UNCLEAR
        if self._is_located_at_meter():
            return Relevance.UNRELATED
        if self._has_listed_word(
            self.gap_indices, "location_word"
        ):  # "contador en poste roto", "meter on damaged pole"
            last_word = self.gap_indices[-1]
            is_location = "supply_word" in self.word_lists[last_word] or not self._is_neutral(last_word)
            is_attributive = "location_word" in self.word_lists[last_word] and any(
                self._has_listed_word([index], "supply_word", "setting_word")
                for index in self.right_indices[:1]
            )
            if (is_location or is_attributive) and self._has_listed_word(self.word_indices[:1], "meter_word"):
                return Relevance.UNCLEAR
        return Relevance.UNCLEAR if self.is_tamper and self._is_topic() else Relevance.RELEVANT

    def _is_located_at_meter(self) -> bool:
        """Return whether the phrase's adjective has another subject: "aviso pegado en el contador"."""
        if "unrelated_word" in self.word_lists[self.word_indices[0]]:  # "gato deitado no medidor"
            return self._has_listed_word(self.gap_indices, "location_word")
        return (
            not self.is_tamper
            and not self._has_listed_word(
                self.word_indices[:1], "meter_word", "wiring_word", "ambiguous_word"
            )
            and not self._has_listed_word(self.word_indices[:1], "other_utility_word")
            and self._has_listed_word(self.gap_indices, "location_word")
            and not all(map(self._is_neutral, self.left_indices[:1]))
        )

    def _has_listed_word(self, indices: Iterable[int], *list_names: str) -> bool:
        for index in indices:
            for name in list_names:
                if name in self.word_lists[index]:
                    return True
        return False

    def _is_neutral(self, index: int) -> bool:
        return index in self.neutral_indices

    def _is_electrical(self, index: int) -> bool:
        names = self.word_lists[index]
        return "meter_word" in names or "wiring_word" in names or (self.is_tamper and "supply_word" in names)

    def _is_attached(self, side_indices: range) -> bool:
        """Return whether only neutral words lie between the finding and an electrical word on one side."""
        is_left = side_indices is self.left_indices
        if not is_left and not self.is_tamper and not all(map(self._is_neutral, self.left_indices[:1])):
            side_indices = side_indices[
                :1
            ]  # the subject of a fault precedes it: "molino parado en el contador"
        has_evidence = self.is_tamper and self._has_listed_word(self.clause, "evidence_word")
        unknown_count = 0
        for index in side_indices:
            is_near = not unknown_count or has_evidence or "wiring_word" in self.word_lists[index]
            if is_near and self._is_electrical(index):
                # In "contador del puente" the finding only says which meter is meant.
                is_complement = is_left and "genitive_word" in self.word_lists[index + 1]
                return not is_complement or len(self.word_indices) > 1
            is_neutral = self._is_neutral(index)
            if "location_word" in self.word_lists[index] and (is_left or not is_neutral):
                return False
            unknown_count += not is_neutral
            if unknown_count > MAX_UNKNOWN_WORDS or "unrelated_word" in self.word_lists[index]:
                return False
        return False

    def _has_supply_word(self) -> bool:
        """Return whether the phrase has a supply word of its own: "colgado del poste"."""
        complement = self._get_complement(self.right_indices)
        return (
            len(self.word_indices) > 1
            and any(map(self._is_electrical, self.word_indices))
            and (not complement or self._has_listed_word(complement, "setting_word"))
        )

    def _is_possessive_meter(self) -> bool:
        """Return whether the finding is the predicate in "contador de la bomba parado"."""
        if not self._has_listed_word(
            range(self.clause.start, self.word_indices[-1]), "genitive_word", "purpose_word"
        ):
            return False
        preceding_indices = [
            index
            for index in range(self.clause.start, self.word_indices[-1])
            if self._has_listed_word([index], "meter_word", "genitive_word", "purpose_word")
            or not self._is_neutral(index)
        ]
        return (
            len(preceding_indices) == 3
            and self._has_listed_word(preceding_indices[:1], "meter_word")
            and (
                not self.words[preceding_indices[0]].is_generic_device
                or self._has_listed_word(preceding_indices[2:], "setting_word")
            )
            and not self._has_listed_word(preceding_indices[:1], "seal_word")
            and self._has_listed_word(preceding_indices[1:2], "genitive_word", "purpose_word")
            and not self._has_listed_word(range(preceding_indices[0], self.word_indices[-1]), "location_word")
        )

    def _has_unrelated_modifier(self) -> bool:
        """Return whether an unrelated thing is the finding's subject or complement."""
        if not self._has_listed_word(self.clause, "unrelated_word"):
            return False
        complement = self._get_complement(self.right_indices)
        if self._has_listed_word(self.word_indices[-1:], "meter_word") or not self._has_listed_word(
            self.word_indices, "meter_word"
        ):
            complement += self.right_indices[:1]  # "burnt meter door", "bypass valve"
        elif self._has_listed_word(self.gap_indices, "location_word"):
            complement += self.right_indices[:1]  # "meter behind broken gate"
        if self._has_listed_word(self.word_indices[:1], "meter_word", "wiring_word"):
            subject = self._get_complement(self.left_indices)  # "puerta del contador rota"
            if self._has_listed_word(self.word_indices[:1], "seal_word"):
                subject += self.left_indices[:1]  # "door seal damaged"
        else:
            subject = self._get_subject()
        return self._has_listed_word([*subject, *self.gap_indices, *complement], "unrelated_word")

    def _get_subject(self) -> list[int]:
        """Return the nearest left content word, past a genitive: "(puerta) del contador manipulada"."""
        for offset, index in enumerate(self.left_indices):
            if self._is_electrical(index):
                return self._get_complement(self.left_indices[offset + 1 :])
            if "evidence_word" in self.word_lists[index] and self.is_tamper:
                break
            if not self._is_neutral(index) or "unrelated_word" in self.word_lists[index]:
                return [index]
        return []

    def _get_complement(self, side_indices: range) -> list[int]:
        """Return the first content word in `side_indices`, if a genitive word joins it to the finding."""
        for offset, index in enumerate(side_indices):
            if self._has_listed_word([index], "location_word", "evidence_word") or self._is_electrical(index):
                break
            if not self._is_neutral(index):
                return [index] if self._has_listed_word(side_indices[:offset], "genitive_word") else []
        return []

    def _is_other_utility(self) -> bool:
        """Return whether the finding, or the meter or line that it is said of, belongs to another utility."""
        if not self._has_listed_word(self.clause, "other_utility_word"):
            return False
        if not self.gap_indices and self._has_listed_word(self.word_indices[:1], "other_utility_word"):
            return self._has_listed_word(
                self.word_indices[1:2], "meter_word"
            )  # "water meter", not "water in meter"
        for index in self.clause:
            if index in self.word_indices or "other_utility_word" not in self.word_lists[index]:
                continue
            if index in self.gap_indices or index in self._get_complement(self.right_indices):
                # "Contador lleno de agua" is a phrase. "Contador de agua roto" only contains one.
                return True
            if index in self.right_indices[:1] and not self._has_listed_word(self.word_indices, "meter_word"):
                return True
            between = range(index + 1, self.word_indices[0])
            if index in self.left_indices and all(
                self._is_neutral(between_index) or self._is_electrical(between_index)
                for between_index in between
            ):
                return not self._has_listed_word(self.right_indices, "wiring_word", "supply_word")
        return False

    def _is_topic(self) -> bool:
        for index in self.left_indices:
            if "evidence_word" in self.word_lists[index]:
                return False
            if "topic_word" in self.word_lists[index]:
                return True
        return self._has_listed_word(self.right_indices[:1], "topic_word")

    def _is_removed(self) -> bool:
        """Return whether the clause only says that tampering was removed: "enganche ya retirado"."""
        if not self._has_listed_word(self.right_indices, "removal_word"):
            return False
        if not self.is_tamper or self._has_listed_word(self.clause, "evidence_word"):
            return False
        for index in self.right_indices:
            if "removal_word" in self.word_lists[index]:
                preceding_indices = range(self.clause.start, index)
                is_negated = any(
                    span.tag == "negator" and span.start in preceding_indices for span in self.spans
                )
                return (
                    self._has_listed_word(self.word_indices, "ambiguous_word")
                    and not self._has_listed_word(preceding_indices, "meter_word")
                    and not is_negated
                )
            if not self._is_neutral(index):
                break
        return False

    def _is_standalone_finding(self) -> bool:
        """Return whether the clause is only the finding, and no other clause supplies a subject."""
        has_evidence = self._has_listed_word(self.clause, "evidence_word")
        preceding_indices = range(
            max(self.clause.start - 1, 0), self.word_indices[0]
        )  # "tras" is a clause break too
        if not has_evidence and self._has_listed_word(
            preceding_indices, "location_word", "meter_word", "supply_word"
        ):
            return False  # it is not attached, so it is a location: "en el puente", "poste del desvío"
        for index in (*self.left_indices, *self.right_indices):
            if "setting_word" in self.word_lists[index]:
                if not (has_evidence and self.is_tamper):
                    return False
            elif not self._is_neutral(index):
                return False
        if has_evidence and self.is_tamper:
            return True
        earlier_indices = range(self.clause.start)
        following = get_clause(self.spans, min(self.clause.stop + 1, len(self.words)))
        other_clauses = [*earlier_indices, *following]
        if self._has_listed_word(other_clauses, "unrelated_word", "other_utility_word"):
            return False
        if self.is_tamper and self._has_listed_word(other_clauses, "topic_word"):
            return False
        return self._has_listed_word(earlier_indices, "meter_word", "wiring_word") or not any(
            span.tag == OTHER_WORD_TAG
            and span.start in earlier_indices
            and "setting_word" not in self.word_lists[span.start]
            for span in self.spans
        )
