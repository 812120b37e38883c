"""Measures the note classifier's accuracy, and compares the neural network with a linear model.

python -m benchmarks.notes
"""

from midas_es.miners.terms.training import propose_terms
from tests.support.labeled_notes import (
    get_context_errors,
    load_labeled_notes,
    load_shipped_lexicon,
    predict_categories,
)

RESULT_BY_CATEGORY = {"tamper": "fraud", "fault": "fault", "clean": "clean", "no_access": "no_access"}


def report_accuracy(name, lexicon):
    labeled_notes = load_labeled_notes(name)
    pairs = list(zip(labeled_notes.values(), predict_categories(list(labeled_notes), lexicon), strict=True))
    correct_count = sum(expected == categories for expected, categories in pairs)
    false_tamper_count = sum("tamper" in categories - expected for expected, categories in pairs)
    false_clean_count = sum("clean" in categories - expected for expected, categories in pairs)
    print(
        f"{name}: {correct_count} of {len(pairs)} right; "
        f"{false_tamper_count} false tamper, {false_clean_count} false clean"
    )


def report_context_errors(name, lexicon):
    labels = list(load_labeled_notes(name).values())
    innocent_count = labels.count({"innocent"})
    false_positives, false_negatives = get_context_errors(name, lexicon)
    doubted_count = sum(
        bool(categories & {"maybe_tamper", "maybe_fault"}) for categories in false_negatives.values()
    )
    print(
        f"{name}: {len(false_positives)} of {innocent_count} innocent notes accuse; "
        f"{len(false_negatives)} of "
        f"{len(labels) - innocent_count} real findings missed, {doubted_count} of them read as a doubt"
    )


def report_term_proposals():
    """Print the terms proposed from the grammar lexicon alone, which has no term for any finding."""
    findings = {note: " ".join(names) for note, names in load_labeled_notes("tuned").items()}
    results = {
        note: RESULT_BY_CATEGORY[categories]
        for note, categories in findings.items()
        if categories in RESULT_BY_CATEGORY
    }
    for seed in range(5):
        proposals = propose_terms(
            list(results), list(results.values()), load_shipped_lexicon("grammar"), seed=seed
        )
        print(proposals.model_comparison, [f"{term.category}: {term.phrase}" for term in proposals.terms])


if __name__ == "__main__":
    for name in ("untuned", "tuned"):
        report_accuracy(name, load_shipped_lexicon())
    for name in ("context_untuned", "context_tuned"):
        report_context_errors(name, load_shipped_lexicon())
    report_term_proposals()
