"""Tokenization, stemming and spelling correction of notes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

lazy from rapidfuzz.distance import OSA
lazy from rapidfuzz.process import extract

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.miners.notes.lexicon import Lexicon

TOKEN_PATTERN = re.compile(
    r"""[^\W\d_]/(?:[^\W\d_]\b)?                   # s/  c/  w/o
      | \d+(?:[.,:/-]\d+)*                         # a reading, a date or a time
      | [^\W\d_]+(?:[\u0300-\u036f'’´]+[^\W\d_]*)*  # a word, with loose accents and apostrophes
      | [.,;:!?()\n] | (?<!\w)[-–—/|]+ | [-–—/|]+(?!\w) | /""",
    re.VERBOSE,
)
NUMBER_TOKEN, SENTENCE_END_TOKEN = "0", "."

# Letters that are often written for each other, and letters that are often left out.
_PHONETIC_TRANSLATION = str.maketrans("vzkqyj", "bsccig", "h")
_DOUBLED_LETTER_PATTERN = re.compile(r"(.)\1")

# Minimum word lengths at which each kind of spelling error is corrected.
_MIN_CORRECTION_LENGTH = 4
_MIN_GUESS_LENGTH = 5
_MIN_PHONETIC_LENGTH = 5
_MIN_TRANSPOSITION_LENGTH = 5
_MIN_DELETION_LENGTH = 6
_MIN_INFLECTED_TYPO_LENGTH = 7
_MIN_SINGLE_EDIT_LENGTH = 8
_MIN_DOUBLE_EDIT_LENGTH = 11
_DOUBLE_EDIT_PREFIX_LENGTH = 4  # leading letters that must be correct
_MAX_NEIGHBOR_COUNT = 8


class Word(NamedTuple):
    """A token after spelling correction, stemming and synonym replacement."""

    stem: str
    is_guessed: bool = False  # an uncertain correction, which counts only if the rest of a phrase matches
    is_abbreviation: bool = False  # a full stop after it does not end the sentence
    is_portuguese: bool = False
    is_generic_device: bool = False  # it stands for the meter, but also for any other device: "equipo"


_NUMBER_WORD = Word(NUMBER_TOKEN)


def normalize_token(token: str) -> str:
    """Fold the case and accents of `token`, and map numbers and sentence ends to one token each."""
    if token.isascii() and token.isalpha():
        return token.lower()
    if token[0].isdigit():
        return NUMBER_TOKEN
    if token[0].isalnum():
        return normalize_text(re.sub("['’´]", "", token))
    return token if token in ",:?/" else SENTENCE_END_TOKEN


def stem_word(word: str) -> str:
    """Strip number and gender from `word`. Verb endings stay: `bridged` is a finding, `bridge` is not."""
    if len(word) > 3 and word[-1] == "s" and word[-2] != "s":
        word = word[:-3] + "ao" if word.endswith("coes") else word[:-1]
    if len(word) > 4 and word[-1] == "e":
        return word[:-1]
    return word[:-1] + "o" if len(word) > 3 and word[-1] == "a" else word


def tokenize_phrases(phrases: Iterable[str]) -> list[str]:
    """Return the normalized tokens of `phrases`, including every alternative."""
    return [normalize_token(token) for token in TOKEN_PATTERN.findall(" ".join(phrases).replace("|", " "))]


class SpellingCorrector(dict[str, Word]):
    """A mapping from token to `Word` that computes each entry on first access."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._unstemmed_words = set(tokenize_phrases(lexicon.get("ordinary_word", ())))
        self._ordinary_stems = set(map(stem_word, self._unstemmed_words))
        self._abbreviations = _parse_synonyms(lexicon, "short_form")
        synonyms = _parse_synonyms(lexicon, "same_word")
        self._synonyms = {
            self._stem_word(word): self._stem_word(canonical) for word, canonical in synonyms.items()
        }
        self._portuguese_words = {
            word.removesuffix("s") for word in tokenize_phrases(lexicon.get("portuguese_word", ()))
        }
        self._generic_device_stems = set(
            map(self._stem_word, tokenize_phrases(lexicon.get("generic_device_word", ())))
        )
        self._known_spellings = set(synonyms)
        self._known_stems = set(self._synonyms)
        self._stems_by_token: dict[str, str] = {}
        self._spellings_by_initial: dict[str, list[str]] = defaultdict(list)

    def register_word(self, token: str) -> str:
        """Register the lexicon's `token` as a correct spelling, and return its stem."""
        if token not in self._stems_by_token:
            word = normalize_token(token)
            word = self._abbreviations.get(word, word)
            stem = self._stem_word(word)
            self._known_spellings.add(word)
            self._known_stems.add(stem)
            self._stems_by_token[token] = self._synonyms.get(stem, stem)
        return self._stems_by_token[token]

    def __missing__(self, token: str) -> Word:
        typed = normalize_token(token)
        if typed == NUMBER_TOKEN:  # not cached: readings and serial numbers are unbounded
            return _NUMBER_WORD
        word = self._abbreviations.get(typed, typed)
        stem, is_guessed = self._stem_word(word), False
        if (
            len(word) >= _MIN_CORRECTION_LENGTH
            and stem not in self._known_stems
            and stem_word(word) not in self._ordinary_stems
        ):
            word, is_guessed = self._correct_spelling(word)
            stem = self._stem_word(word)
        is_abbreviation = typed in self._abbreviations or (len(typed) == 1 and typed.isalpha())
        is_portuguese = typed.removesuffix("s") in self._portuguese_words or not set("ãõçÃÕÇ").isdisjoint(
            token
        )
        self[token] = Word(
            self._synonyms.get(stem, stem),
            is_guessed,
            is_abbreviation,
            is_portuguese,
            stem in self._generic_device_stems,
        )
        return self[token]

    def _stem_word(self, word: str) -> str:
        singular = word.removesuffix("s")
        return singular if singular in self._unstemmed_words else stem_word(word)

    def _correct_spelling(self, word: str) -> tuple[str, bool]:
        """Return the closest known spelling of `word` (or `word` itself), and whether it is a guess."""
        if not self._spellings_by_initial:
            for spelling in sorted(self._known_spellings):
                self._spellings_by_initial[_normalize_initial(spelling[:2])].append(spelling)
        # The initial must stay: `fuente` is not `puente`, nor `anormal` `normal`.
        neighbors = extract(
            word,
            self._spellings_by_initial[_normalize_initial(word[:2])],
            scorer=OSA.distance,
            score_cutoff=2,
            limit=_MAX_NEIGHBOR_COUNT,
        )
        corrections = []
        for spelling, edit_count, _ in neighbors:
            typed, canonical = word, spelling
            if (
                edit_count > 1 and len(spelling) >= _MIN_INFLECTED_TYPO_LENGTH
            ):  # a typo plus another inflection: `violaods`
                typed, canonical = stem_word(word), stem_word(spelling)
                edit_count = OSA.distance(typed, canonical)
            if _is_likely_typo(typed, canonical, edit_count):
                corrections.append((False, edit_count, spelling))
            elif edit_count == 1 and len(canonical) >= _MIN_GUESS_LENGTH:
                corrections.append((True, edit_count, spelling))
        is_guessed, _, spelling = min(corrections, default=(False, 0, word))
        return spelling, is_guessed


@cache
def _normalize_initial(prefix: str) -> str:
    return prefix.removeprefix("h")[:1].replace("v", "b").replace("k", "c").replace("q", "c")


def _compute_phonetic_key(word: str) -> str:
    return _DOUBLED_LETTER_PATTERN.sub(
        r"\1", word.replace("ce", "se").replace("ci", "si").translate(_PHONETIC_TRANSLATION)
    )


def _is_likely_typo(typed: str, canonical: str, edit_count: int) -> bool:
    """Return whether `typed` is a typo of `canonical`.

    A shorter word has more valid words within one edit, so fewer kinds of edit are accepted.
    """
    if len(canonical) >= _MIN_PHONETIC_LENGTH and _compute_phonetic_key(typed) == _compute_phonetic_key(
        canonical
    ):
        return True
    if edit_count > 1:
        return (
            edit_count == 2
            and len(canonical) >= _MIN_DOUBLE_EDIT_LENGTH
            and typed[:_DOUBLE_EDIT_PREFIX_LENGTH] == canonical[:_DOUBLE_EDIT_PREFIX_LENGTH]
        )
    is_transposition, is_deletion = sorted(typed) == sorted(canonical), len(typed) < len(canonical)
    return len(canonical) >= (
        _MIN_TRANSPOSITION_LENGTH
        if is_transposition
        else _MIN_DELETION_LENGTH
        if is_deletion
        else _MIN_SINGLE_EDIT_LENGTH
    )


def _parse_synonyms(lexicon: Lexicon, name: str) -> dict[str, str]:
    """Parse phrases such as "contador = cont cdor" into a map from each variant to its canonical word."""
    canonical_by_variant = {}
    for phrase in lexicon.get(name, ()):
        left, _, right = phrase.partition("=")
        canonical, variants = tokenize_phrases([left]), tokenize_phrases([right])
        if len(canonical) != 1 or not variants:
            raise InputError(
                Message(
                    "lexicon.invalid-synonym",
                    '`terms {name}` cannot use "{phrase}". '
                    'Write one word, `=` and the words that stand for it, as in "contador = cont cdor".',
                    name=name,
                    phrase=phrase,
                )
            )
        canonical_by_variant.update(dict.fromkeys(variants, canonical[0]))
    return canonical_by_variant
