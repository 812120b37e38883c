"""Note classification: accuracy, negation, spelling correction, highlights and custom lexicons."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midas_es.common.errors import InputError
from midas_es.common.text import normalize_text
from midas_es.miners.notes.classifier import (
    NoteClassifier,
    build_note_symbols,
    classify_notes,
    find_highlights,
)
from midas_es.miners.notes.lexicon import RESERVED_LISTS
from tests.support.labeled_notes import load_labeled_notes, load_shipped_lexicon, predict_categories

LEXICON = load_shipped_lexicon()
CLASSIFIER = NoteClassifier(LEXICON)
TUNING_NOTES = load_labeled_notes("tuned")


def get_categories(note, classifier=CLASSIFIER):
    return " ".join(sorted({highlight.category for highlight in classifier.find_highlights(note)}))


@pytest.mark.parametrize(("name", "min_accuracy"), [("tuned", 0.98), ("untuned", 0.9)])
def test_classifier_reaches_min_accuracy_on_labeled_notes(name, min_accuracy):
    expected = load_labeled_notes(name)
    actual = dict(zip(expected, predict_categories(list(expected), LEXICON), strict=True))
    errors = {note: actual[note] for note in expected if actual[note] != expected[note]}
    assert len(errors) <= (1 - min_accuracy) * len(expected), errors


def test_classifier_has_no_false_tamper_on_tuning_notes():
    assert [
        note
        for note, expected in TUNING_NOTES.items()
        if "tamper" in get_categories(note).split() and "tamper" not in expected
    ] == []


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("sin fraude", "clean"),
        ("fraude descartado", "clean"),
        ("Fraude. Descartado.", "clean"),
        ("NAO E FRAUDE", "clean"),
        ("precinto no roto", "clean"),
        ("sin precintos rotos", "clean"),
        ("no magnet, jumper or bypass", "clean"),
        ("bypass? none seen", "clean"),
        ("sin precinto", "tamper"),
        ("gato no medidor", "tamper"),
        ("sin avería pero con puente", "tamper"),
        ("no dog, bypass", "tamper"),
        ("bypass, no power", "tamper"),
        ("not vacant", ""),
        ("meter not stopped", ""),
        ("not checked for tampering", ""),
        ("posible fraude", "maybe_tamper"),
        ("no se descarta fraude", "maybe_tamper"),
        ("no se zzz fraude", "maybe_tamper"),
        ("sospecha de fraude confirmada", "tamper"),
    ],
)
def test_negation_and_uncertainty_apply_only_within_scope(note, expected):
    assert get_categories(note) == expected


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("seals intact, meter stopped", "fault"),
        ("no access, seals intact", "no_access"),
        ("all ok but possible bypass", "maybe_tamper"),
        ("possible bypass, all ok", "clean"),
    ],
)
def test_classifier_drops_contradicted_clean_finding(note, expected):
    assert get_categories(note) == expected


@pytest.mark.parametrize("note", ["manipualdo", "presinto roto", "precinto cortdo", "bypas", "cdor. forzado"])
def test_classifier_matches_typos_and_abbreviations(note):
    assert get_categories(note) == "tamper"


@pytest.mark.parametrize(
    "note",
    ["fuente", "puede", "frade", "fruto", "ensanche", "damper", "temper", "bumper", "magnate", "seat broken",
     "contador pagado", "caso cerrado", "anormal", "incorrecto", "unlocked", "precipitado", "discussed"],
)  # fmt: skip
def test_classifier_ignores_similarly_spelled_words(note):
    assert get_categories(note) == ""


def test_find_highlights_returns_offsets_into_original_note():
    note = "  Straße 5: contador con IMA\u0301N; posible avería. Sin fraude"
    actual = [
        (note[highlight.start : highlight.end], highlight.category)
        for highlight in find_highlights(note, LEXICON)
    ]
    assert actual == [("IMA\u0301N", "tamper"), ("posible avería", "maybe_fault")]


def test_custom_category_supports_negation_and_uncertainty():
    classifier = NoteClassifier(load_shipped_lexicon("grammar") | {"flooded": ["inundado"]})
    notes = ["INUNDADAS", "no está inundado", "parece inundado"]
    assert [get_categories(note, classifier) for note in notes] == ["flooded", "", "maybe_flooded"]


def test_custom_category_may_overlap_standard_category():
    classifier = NoteClassifier(LEXICON | {"seal_mentioned": ["precinto"]})
    assert get_categories("precinto roto", classifier) == "seal_mentioned tamper"


def test_build_note_symbols_includes_standard_facts_and_excludes_reserved_lists():
    assert (
        build_note_symbols({}).keys() == build_note_symbols(LEXICON).keys() == classify_notes([], {}).keys()
    )
    assert {"tamper", "maybe_tamper", "no_access"} <= build_note_symbols({}).keys()


def test_grammar_and_context_files_define_exactly_the_reserved_lists():
    assert load_shipped_lexicon("grammar", "context").keys() == RESERVED_LISTS
    assert RESERVED_LISTS.isdisjoint(load_shipped_lexicon("spanish", "portuguese", "english"))


def test_classifier_rejects_short_form_without_canonical_word():
    with pytest.raises(InputError, match="contador = cont") as error:
        NoteClassifier({"short_form": ["cdor"]})
    assert error.value.message.id == "lexicon.invalid-synonym"
    assert error.value.message.parameters == {"name": "short_form", "phrase": "cdor"}


def test_build_note_symbols_imports_no_heavy_library():
    code = (
        "import sys; from midas_es.miners.notes.classifier import build_note_symbols; "
        "build_note_symbols({}); "
        "sys.exit(bool({'numpy', 'rapidfuzz', 'pandas'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


TUNING_WORDS = sorted({word for note in TUNING_NOTES for word in note.split()})
NOTE_STRATEGY = st.text() | st.lists(st.sampled_from([*TUNING_WORDS, *"?,./"]), max_size=12).map(" ".join)


@given(st.lists(NOTE_STRATEGY, max_size=6))
def test_highlights_agree_with_facts_for_any_text(notes):
    columns = CLASSIFIER.classify_notes(notes + notes)
    del columns["solar_only"]
    for row, note in enumerate(notes + notes):
        assert " ".join(sorted(name for name in columns if columns[name][row])) == get_categories(note)
        assert all(
            0 <= highlight.start < highlight.end <= len(note)
            for highlight in CLASSIFIER.find_highlights(note)
        )


@given(st.lists(st.text() | st.text("ab|=. /"), max_size=4), NOTE_STRATEGY)
def test_classify_notes_accepts_any_lexicon_phrase(phrases, note):
    assert len(classify_notes([note], {"custom": phrases, "negator": phrases})["custom"]) == 1


def test_classifier_ignores_case_and_accents():
    assert [
        note for note in TUNING_NOTES if get_categories(normalize_text(note).upper()) != get_categories(note)
    ] == []
