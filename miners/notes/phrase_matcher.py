"""Matches the lexicon's phrases against a note's words with a trie."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from operator import attrgetter
from typing import NamedTuple

from midas_es.miners.notes.lexicon import (
    CONTEXT_LISTS,
    CUE_LISTS,
    STANDARD_CATEGORIES,
    SYNONYM_LISTS,
    WORD_LISTS,
    Lexicon,
    add_default_context,
)
from midas_es.miners.notes.tokenizer import (
    NUMBER_TOKEN,
    SENTENCE_END_TOKEN,
    TOKEN_PATTERN,
    SpellingCorrector,
    Word,
)

MAX_GAP_WORD_COUNT = 7  # words within a phrase: "precinto (de la tapa de bornes está) roto"
# Gap words that may be arbitrary after a subject word: "lacre (de chumbo) cortado".
MAX_WILDCARD_WORD_COUNT = 2
STANDALONE_PREFIX = "="  # "=ok" counts only as the whole first clause of a note
SKIPPED_TOKEN = ":"  # replaces a token that has no meaning and ends no clause
_SKIPPED_WORD = Word(SKIPPED_TOKEN)

StemAlternatives = tuple[str, ...]  # the stems accepted at one position (slot) of a phrase
PhraseSuffix = tuple[Sequence[StemAlternatives], str, bool]  # remaining slots, list name, is reversed


class PhraseMatch(NamedTuple):
    """Tokens `start` to `end`, which match a phrase of the `terms` list `name`."""

    start: int
    end: int
    name: str
    priority: tuple[int, ...] = ()  # where matches overlap, the lowest wins
    inner_cue: str = ""  # "negator" in "precinto no roto", "doubt" in "lacre aparentemente violado"
    word_indices: tuple[int, ...] = ()  # the phrase's own tokens, without those in its gaps


class _TrieNode:
    """The phrases that share a prefix. Child nodes are built on first access."""

    def __init__(self, suffixes: list[PhraseSuffix]) -> None:
        self._suffixes = suffixes
        self._children: dict[str, _TrieNode] = {}
        self.completed_phrases = sorted(
            {(is_reversed, name) for slots, name, is_reversed in suffixes if not slots}
        )

    @cached_property
    def suffixes_by_stem(self) -> dict[str, list[PhraseSuffix]]:
        """The remainder of each phrase, by the stem that comes next."""
        suffixes_by_stem = defaultdict(list)
        for slots, name, is_reversed in self._suffixes:
            if slots:
                suffix = (slots[1:], name, is_reversed)
                for stem in slots[0]:
                    suffixes_by_stem[stem].append(suffix)
        return dict(suffixes_by_stem)

    def get_child(self, stem: str) -> _TrieNode:
        """Return the node that `stem` leads to."""
        if stem not in self._children:
            self._children[stem] = _TrieNode(self.suffixes_by_stem[stem])
        return self._children[stem]


class PhraseMatcher:
    """The phrase tries and word lists compiled from a lexicon."""

    def __init__(self, lexicon: Lexicon) -> None:
        lexicon = add_default_context(lexicon)
        self._spelling_corrector = SpellingCorrector(lexicon)
        register_word = self._spelling_corrector.register_word

        @cache
        def parse_chunk(chunk: str) -> list[StemAlternatives]:
            if "|" in chunk or chunk.isalpha():
                stems = tuple({register_word(word) for word in chunk.split("|") if word})
                return [stems] if stems else []
            return [
                (stem,)
                for stem in map(register_word, TOKEN_PATTERN.findall(chunk))
                if stem not in (SENTENCE_END_TOKEN, SKIPPED_TOKEN)
            ]

        def parse_phrase(text: str) -> list[StemAlternatives]:
            return [slot for chunk in text.lstrip(STANDALONE_PREFIX).split() for slot in parse_chunk(chunk)]

        def collect_stems(*names: str) -> set[str]:
            texts = [text for name in names for text in lexicon.get(name, ()) if " " not in text]
            return {stem for slots in map(parse_phrase, texts) if len(slots) == 1 for stem in slots[0]}

        self._linking_stems = collect_stems("linking_word") | {NUMBER_TOKEN, SKIPPED_TOKEN}
        self.negators = collect_stems("negator")
        self._inner_cues = dict.fromkeys(collect_stems("doubt"), "doubt")
        self._inner_cues |= dict.fromkeys(self.negators, "negator")
        self._after_portuguese_no = collect_stems("after_portuguese_no")
        self._subject_stems = collect_stems("subject_word")
        self._non_wildcard_stems = collect_stems(
            "clause_break", "or_word", "next_door", *STANDARD_CATEGORIES
        ) | {SENTENCE_END_TOKEN, ",", "?"}
        self.ignored_stems = self._linking_stems | collect_stems("seeing_word")
        self.vague_stems, self.premises_stems = collect_stems("vague_word"), collect_stems("premises_word")
        self.context_lists = {name: collect_stems(name) for name in CONTEXT_LISTS}
        self.lists_by_stem: dict[str, set[str]] = {}
        for name, stems in self.context_lists.items():
            for stem in stems:
                self.lists_by_stem.setdefault(stem, set()).add(name)
        self.neutral_words = self.ignored_stems | collect_stems("attachment_word", "evidence_word")
        self.function_words = self._linking_stems - collect_stems("subject_word")

        phrases: list[PhraseSuffix] = []
        standalone_phrases: list[PhraseSuffix] = []
        for name in lexicon.keys() - WORD_LISTS - CONTEXT_LISTS - SYNONYM_LISTS:
            for text in lexicon[name]:
                slots, suffixes = (
                    parse_phrase(text),
                    standalone_phrases if text.startswith(STANDALONE_PREFIX) else phrases,
                )
                suffixes.append((slots, name, False))
                if len(slots) == 2 and name not in CUE_LISTS and all(map(self._is_reversible, slots)):
                    suffixes.append((slots[::-1], name, True))
        self._phrase_trie, self._standalone_trie = _TrieNode(phrases), _TrieNode(standalone_phrases)

    def _is_reversible(self, slot: StemAlternatives) -> bool:
        """Return whether `slot` may swap position: `broken seal` may, `sin precinto` and `to let` may not."""
        return self.negators.isdisjoint(slot) and max(map(len, slot)) > 2

    def tokenize_note(self, note: str) -> list[Word]:
        """Return one `Word` per token of `note`."""
        words = list(map(self._spelling_corrector.__getitem__, TOKEN_PATTERN.findall(note)))
        is_portuguese = any(map(attrgetter("is_portuguese"), words))
        for index, word in enumerate(words):
            if word.stem == SENTENCE_END_TOKEN:
                if index and words[index - 1].is_abbreviation:
                    words[index] = _SKIPPED_WORD
            elif word.stem == "no":
                is_before_noun = index + 1 < len(words) and words[index + 1].stem in self._after_portuguese_no
                is_before_number = NUMBER_TOKEN in [
                    next_word.stem for next_word in words[index + 1 : index + 2]
                ]
                if is_portuguese or is_before_noun or is_before_number:  # it means "in the" or "number"
                    words[index] = _SKIPPED_WORD
        return words

    def find_matches(self, words: Sequence[Word]) -> list[PhraseMatch]:
        """Return every phrase match in `words`, including overlapping ones."""
        matches: list[PhraseMatch] = []
        if words and words[0].stem in self._standalone_trie.suffixes_by_stem:
            self._walk_trie(self._standalone_trie.get_child(words[0].stem), words, (0,), "", matches)
            matches = [
                match
                for match in matches
                if match.end == len(words) or words[match.end].stem in (SENTENCE_END_TOKEN, ",")
            ]
        first_stems = self._phrase_trie.suffixes_by_stem
        for start, word in enumerate(words):
            if word.stem in first_stems:
                self._walk_trie(self._phrase_trie.get_child(word.stem), words, (start,), "", matches)
        return matches

    def _walk_trie(
        self,
        node: _TrieNode,
        words: Sequence[Word],
        word_indices: tuple[int, ...],
        inner_cue: str,
        matches: list[PhraseMatch],
    ) -> None:
        first_stem, end = words[word_indices[0]].stem, word_indices[-1] + 1
        if node.completed_phrases:
            self._add_matches(node, words, word_indices, inner_cue, matches)
        if not (next_stems := node.suffixes_by_stem):
            return
        wildcards_left = (
            MAX_WILDCARD_WORD_COUNT if first_stem in self._subject_stems and len(word_indices) == 1 else 0
        )
        for index, word in enumerate(words[end : end + MAX_GAP_WORD_COUNT + 1], end):
            stem = word.stem
            if stem in next_stems:
                self._walk_trie(node.get_child(stem), words, (*word_indices, index), inner_cue, matches)
            if stem in self._linking_stems:
                continue
            if inner_cue:
                break
            if stem in self._inner_cues and first_stem not in self.negators:
                inner_cue = self._inner_cues[stem]
            elif wildcards_left and stem not in self._non_wildcard_stems:
                wildcards_left -= 1
            else:
                break

    def _add_matches(
        self,
        node: _TrieNode,
        words: Sequence[Word],
        word_indices: tuple[int, ...],
        inner_cue: str,
        matches: list[PhraseMatch],
    ) -> None:
        start, end = word_indices[0], word_indices[-1] + 1
        guess_count = sum([words[index].is_guessed for index in word_indices])
        if guess_count and all(
            words[index].is_guessed or len(words[index].stem) <= 3 for index in word_indices
        ):
            return
        length = len(word_indices) + (inner_cue == "doubt")
        opens_with_negator = words[start].stem in self.negators
        for is_reversed, name in node.completed_phrases:
            is_cue = name in CUE_LISTS
            if not (inner_cue and (is_reversed or is_cue)):
                # "Sin precintos rotos" must not accuse as "sin precintos", but "no abre nadie" is "no abre".
                negator_rank = opens_with_negator * (1 if name in ("tamper", "fault", "harmless") else -1)
                priority = (-length, guess_count, negator_rank, end - start, is_reversed, is_cue, start)
                matches.append(PhraseMatch(start, end, name, priority, inner_cue, word_indices))


def remove_overlapping_matches(matches: list[PhraseMatch]) -> list[PhraseMatch]:
    """Return the `matches` that have priority for their tokens, in note order."""
    if len(matches) < 2:
        return matches
    kept_matches: dict[tuple[int, str], PhraseMatch] = {}
    used_token_mask = 0  # a bit for each token
    last_priority = None
    for match in sorted(matches, key=attrgetter("priority")):
        token_mask = (1 << match.end) - (1 << match.start)
        # A phrase that is listed under two names counts for both.
        if not token_mask & used_token_mask or match.priority == last_priority:
            kept_matches[match.start, match.name] = match
            used_token_mask, last_priority = used_token_mask | token_mask, match.priority
    return sorted(kept_matches.values())
