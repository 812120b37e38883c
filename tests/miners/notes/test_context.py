"""An ambiguous word is a loss finding only in an electrical context."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midas_es.miners.notes.classifier import NoteClassifier
from tests.support.labeled_notes import get_context_errors, load_shipped_lexicon

CLASSIFIER = NoteClassifier(load_shipped_lexicon())


def get_categories(note, classifier=CLASSIFIER):
    return " ".join(sorted({highlight.category for highlight in classifier.find_highlights(note)}))


def test_context_has_no_false_positives_and_few_false_negatives_on_tuning_notes():
    false_positives, false_negatives = get_context_errors("context_tuned", load_shipped_lexicon())
    assert false_positives == {}
    assert len(false_negatives) <= 3, false_negatives
    assert all(predicted & {"maybe_tamper", "maybe_fault"} for predicted in false_negatives.values())


def test_lexicon_without_context_file_uses_shipped_context():
    lexicon = load_shipped_lexicon("grammar", "spanish", "portuguese", "english")
    assert get_context_errors("context_tuned", lexicon) == get_context_errors(
        "context_tuned", load_shipped_lexicon()
    )


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("puente en el contador", "tamper"),
        ("contador en el puente", "maybe_tamper"),
        ("contador junto al puente de la carretera", ""),
        ("imán pegado al contador", "tamper"),
        ("contador de la bomba parado", "fault"),
        ("bomba parada", ""),
        ("contador de agua averiado", ""),
        ("enganche retirado", ""),
        ("se detecta enganche y se retira", "tamper"),
        ("bypass not removed", "tamper"),
        ("meter no 4521 bypassed", "tamper"),
        ("no power meter bypassed", "maybe_tamper"),
        ("no meter tampering found", "clean"),
        ("no hay gato en la calle", ""),
    ],
)
def test_context_determines_the_category(note, expected):
    assert get_categories(note) == expected


@settings(derandomize=True)
@given(
    st.sampled_from(["puente", "enganche", "gato", "desvio", "bypass", "magnet", "parado", "burnt"]),
    st.sampled_from(["{word} {unknown} en el contador", "{unknown} {word}", "{word} de {unknown}"]),
    st.text("xzw", min_size=4, max_size=8),
)
def test_unknown_word_leaves_finding_uncertain(word, template, unknown):
    assert get_categories(template.format(word=word, unknown=unknown)) in ("maybe_tamper", "maybe_fault")


def test_custom_term_needs_context_only_if_listed_as_ambiguous():
    lexicon = load_shipped_lexicon() | {"tamper": ["chanchullo"]}
    assert get_categories("chanchullo en la cocina", NoteClassifier(lexicon)) == "tamper"
    lexicon["ambiguous_word"] = ["chanchullo"]
    assert get_categories("chanchullo en la cocina", NoteClassifier(lexicon)) == "maybe_tamper"
