"""Classifies the values by which a row says what it measures, such as `Reactiva`, `export` or `GAZ`."""

from collections.abc import Collection
from functools import lru_cache

from midas_es.common.text import normalize_text
from midas_es.ingestion.mapping.synonyms import (
    get_value_synonyms,
    load_patterns,
    matches_pattern,
    normalize_header,
    split_words,
)

# The kinds of row that are not imported active electricity.
NON_CONSUMPTION_KINDS = ("export", "other", "gas", "water")


@lru_cache(maxsize=4096)
def classify_label(text: str) -> str:
    """Return the entry of `[labels]` in patterns.toml that `text` matches, `supplementary`, or ""."""
    if get_value_synonyms("bill_status").get(normalize_header(text)) == "supplementary":
        return "supplementary"
    return next((kind for kind in load_patterns()["labels"] if matches_pattern(text, "labels", kind)), "")


def classify_labels(values: Collection[str]) -> dict[str, str]:
    """Return the kind of each of `values`, the distinct values of one column, including short codes."""
    normalized_values = {value: normalize_text(value) for value in values}
    code_set: dict[str, list[str]] = next(
        (
            codes
            for codes in load_patterns()["label_codes"]
            if set(codes["import"]) & set(normalized_values.values())
        ),
        {},
    )
    kinds_by_code = {code: kind for kind, codes in code_set.items() for code in codes}
    return {
        value: kinds_by_code.get(code) or classify_label(value) for value, code in normalized_values.items()
    }


def are_labels_additive(values: Collection[str]) -> bool:
    """Return whether the labels `values` differ only in their tariff period, meter or dial.

    `Consumo ponta` and `Consumo fora ponta` do, whereas `Activa entregada` and `Activa recibida` do not.
    """
    qualifiers = {
        frozenset(word for word in split_words(value) if not matches_pattern(word, "label_words", "neutral"))
        for value in values
    }
    return len(qualifiers) <= 1
