"""Generates inspection results and notes from the model-written phrases in notes.toml."""

import tomllib
from enum import IntEnum, auto
from functools import cache
from importlib.resources import files
from itertools import product

import numpy as np
import pyarrow as pa

from midas_es.common.arrays import IntArray
from midas_es.common.text import normalize_text
from midas_es.schema.tables import INSPECTION_RESULTS

LANGUAGES = ("es", "pt", "en")

_MISSING_NOTE_PROBABILITY = 0.1  # of a visit that has a result


class InspectionFinding(IntEnum):
    """The outcome of a visit. Each member has a section in notes.toml."""

    FRAUD = auto()
    FAULT = auto()
    BILLING_ERROR = auto()
    CLEAN = auto()
    NO_ACCESS = auto()
    PENDING = auto()
    TAMPERING_SEEN = auto()
    FAULT_SEEN = auto()
    MENDED = auto()
    VACANT = auto()
    SECOND_HOME = auto()
    SEASONAL = auto()
    SOLAR = auto()
    AUTHORISED = auto()
    REMARK = auto()


@cache
def _load_note_phrases() -> tuple[pa.Array, IntArray, IntArray]:
    """Load and expand the phrases in notes.toml.

    Returns:
        All note texts; the offset of the texts of each finding and language; and each finding's index in
        `INSPECTION_RESULTS`, or -1 if it has no result.
    """
    document = tomllib.loads(files(__package__).joinpath("notes.toml").read_text(encoding="utf-8"))
    sections = [document[finding.name.lower()] for finding in InspectionFinding]
    note_texts: list[str] = []
    offsets = [0]
    for section, language in product(sections, LANGUAGES):
        for phrase, suffix in product(section[language], ["", "", "", *document["endings"][language]]):
            note_texts += [
                phrase + suffix,
                normalize_text(phrase + suffix),
                normalize_text(phrase + suffix).upper(),
            ]
        offsets.append(len(note_texts))
    result_indices = [
        INSPECTION_RESULTS.index(section["result"]) if "result" in section else -1 for section in sections
    ]
    return pa.array(note_texts), np.array(offsets), np.array(result_indices)


def generate_results_and_notes(
    findings: IntArray, language_indices: IntArray, rng: np.random.Generator
) -> tuple[pa.Array, pa.Array]:
    """Generate the result and the note of each visit, from its `findings` and `language_indices` items.

    Some findings have only a note, and some results have no note; the missing value is null.
    """
    note_texts, offsets, result_indices = _load_note_phrases()
    section_indices = (findings - 1) * len(LANGUAGES) + language_indices
    visit_results = result_indices[findings - 1]
    has_no_note = (visit_results >= 0) & (rng.random(len(findings)) < _MISSING_NOTE_PROBABILITY)
    text_indices = rng.integers(offsets[section_indices], offsets[section_indices + 1])
    result_names = pa.array(INSPECTION_RESULTS).take(pa.array(visit_results, mask=visit_results < 0))
    return result_names, note_texts.take(pa.array(text_indices, mask=has_no_note))
