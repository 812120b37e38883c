"""The shipped lexicon and the labeled notes, for the tests and the benchmark."""

from collections import defaultdict
from importlib.resources import files
from pathlib import Path

from midas_es.engine.language.parser import parse_rules
from midas_es.miners.notes.classifier import classify_notes
from midas_es.miners.notes.lexicon import SOLAR_ONLY_FACT
from midas_es.miners.symbols import TABLE_NAMES


def parse_lexicon(*texts):
    """Return the lexicon that the `terms` statements in `texts` define."""
    lexicon = defaultdict(list)
    for text in texts:
        for terms in parse_rules(text, table_names=TABLE_NAMES):
            lexicon[terms.name] += terms.phrases
    return dict(lexicon)


def load_shipped_lexicon(*topics):
    """Return the lexicon of the shipped `words_<topic>.rules` files, by default for all `topics`."""
    topics = topics or ("grammar", "context", "spanish", "portuguese", "english")
    return parse_lexicon(
        *[(files("midas_es.kb") / f"words_{topic}.rules").read_text("utf-8") for topic in topics]
    )


def load_labeled_notes(name):
    """Return a map from each note in the file `name` to its expected categories."""
    lines = (Path(__file__).parent / "notes" / f"{name}.txt").read_text("utf-8").splitlines()
    pairs = [line.split(" | ") for line in lines if not line.startswith("#")]
    return {note: set(labels.split()) - {"-"} for labels, note in pairs}


def predict_categories(notes, lexicon):
    """Return the set of categories that `lexicon` gives each of `notes`."""
    columns = classify_notes(notes, lexicon)
    del columns[SOLAR_ONLY_FACT]
    return [{name for name, column in columns.items() if column[row]} for row in range(len(notes))]


def get_context_errors(name, lexicon):
    """Return the false positives and false negatives in the file `name`, with their predicted categories."""
    false_positives, false_negatives = {}, {}
    expected = load_labeled_notes(name)
    for note, predicted in zip(expected, predict_categories(list(expected), lexicon), strict=True):
        if expected[note] == {"innocent"}:
            if predicted & {"tamper", "fault"}:
                false_positives[note] = predicted
        elif not expected[note] <= predicted:
            false_negatives[note] = predicted
    return false_positives, false_negatives
