"""Loads synonyms.toml and patterns.toml, and indexes their entries."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from midas_es.common.text import normalize_text

SYNONYMS: dict[str, Any] = tomllib.loads(files(__package__).joinpath("synonyms.toml").read_text("utf-8"))
BLANK_TEXTS = frozenset(SYNONYMS["blanks"])
MONTH_NUMBERS_BY_NAME = {
    normalize_text(name): number for number, names in enumerate(SYNONYMS["months"], 1) for name in names
}
_STOP_WORDS = frozenset(SYNONYMS["small_words"])
_WORD_PATTERN = re.compile(r"[^\W_]+")


@cache
def load_patterns() -> dict[str, Any]:
    """Load patterns.toml, which a file with only known columns never needs."""
    return tomllib.loads(files(__package__).joinpath("patterns.toml").read_text("utf-8"))


def split_words(text: str) -> list[str]:
    """Split `text` at punctuation and at camel case, without case or accents."""
    return _WORD_PATTERN.findall(normalize_text(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)))


@cache
def _compile_pattern(section: str, name: str) -> re.Pattern[str]:
    return re.compile("|".join(load_patterns()[section][name]))


def matches_pattern(text: str, section: str, name: str) -> bool:
    """Return whether the words of `text` match the entry `name` of `section` in patterns.toml."""
    return _compile_pattern(section, name).search(" ".join(split_words(text))) is not None


def normalize_header(text: str) -> str:
    """Remove case, accents, punctuation and stop words: `Fecha de Emisión` gives `fechaemision`."""
    return _join_significant_words(_WORD_PATTERN.findall(normalize_text(text)))


def _join_significant_words(words: list[str]) -> str:
    spelling = "".join(word for word in words if word not in _STOP_WORDS)
    # Without its stop word, `as of` would be `AS`, the exported energy of Spain's files.
    return spelling if spelling not in ("", "as") else "".join(words)


@cache
def _get_spellings(synonym: str) -> tuple[str, str]:
    words = _WORD_PATTERN.findall(normalize_text(synonym))
    return _join_significant_words(words), "".join(words)


def build_synonym_index(groups: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Map each normalized synonym in `groups` to its name, with and without stop words (`FechaDeAlta`)."""
    return {
        spelling: name
        for name, texts in groups.items()
        for text in texts
        for spelling in _get_spellings(text)
    }


@cache
def get_value_synonyms(column: str) -> dict[str, str]:
    """Map each normalized value that `column` may contain to its standard value."""
    return build_synonym_index(
        {name: [name, *words] for name, words in SYNONYMS["values"].get(column, {}).items()}
    )
