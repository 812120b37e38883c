"""Term mining, and the rule file of its proposals."""

import random

import pytest

from midas_es.miners.terms.export import ModelComparison, TermMiningResult, TermProposal, render_proposals
from midas_es.miners.terms.training import propose_terms
from tests.support.labeled_notes import load_shipped_lexicon, parse_lexicon, predict_categories

LEXICON = load_shipped_lexicon()
PHRASES_BY_RESULT = {
    "fraud": ["hay un chanchullo", "Chanchullos", "precinto roto"],
    "fault": ["contador chungo", "no pita", "parado"],
    "clean": ["sin chanchullo", "todo correcto", "cable nuevo"],
}
IRRELEVANT_PHRASES = ["llueve", "portal azul", "segundo turno", "foto adjunta", "junto al mercado"]


def make_labeled_notes(note_count, noise=0.05):
    rng = random.Random(0)
    results = rng.choices(list(PHRASES_BY_RESULT), [1, 1, 3], k=note_count)
    notes = [
        f"{rng.choice(IRRELEVANT_PHRASES)}, {rng.choice(PHRASES_BY_RESULT[result])}" for result in results
    ]
    return notes, [
        rng.choice(list(PHRASES_BY_RESULT)) if rng.random() < noise else result for result in results
    ]


@pytest.fixture(scope="module")
def mining_result():
    return propose_terms(*make_labeled_notes(600), LEXICON)


def test_propose_terms_returns_only_predictive_unmatched_phrases(mining_result):
    loss_terms = {(term.category, term.phrase) for term in mining_result.terms if term.category != "clean"}
    assert loss_terms == {("tamper", "chanchullo"), ("fault", "chungo"), ("fault", "no pita")}
    assert all(
        term.correct_count <= term.customer_count and term.holdout_customer_count
        for term in mining_result.terms
    )


def test_propose_terms_scores_both_models_on_holdout(mining_result):
    assert mining_result.model_comparison.training_count + mining_result.model_comparison.holdout_count == 600
    assert (
        min(mining_result.model_comparison.network_accuracy, mining_result.model_comparison.linear_accuracy)
        > 0.8
    )


def test_accepted_proposals_match_and_are_not_proposed_again(mining_result):
    accepted = parse_lexicon(render_proposals(mining_result))
    lexicon = {name: phrases + accepted.get(name, []) for name, phrases in LEXICON.items()}
    assert predict_categories(["CHANCHULLO", "no hay chanchullo"], lexicon) == [{"tamper"}, {"clean"}]
    assert propose_terms(*make_labeled_notes(600), lexicon).terms == ()


def test_propose_terms_is_deterministic(mining_result):
    assert propose_terms(*make_labeled_notes(600), LEXICON) == mining_result


def test_propose_terms_returns_nothing_for_random_labels():
    proposals = propose_terms(*make_labeled_notes(600, noise=1), LEXICON)
    assert proposals.terms == ()
    assert proposals.model_comparison.network_accuracy < 0.5


def test_propose_terms_counts_each_customer_once():
    notes, results = make_labeled_notes(300)
    notes, results = notes + ["persiana verde"] * 40, results + ["fraud"] * 40

    def is_phrase_proposed(groups):
        return "persiana verde" in render_proposals(propose_terms(notes, results, LEXICON, groups=groups))

    assert is_phrase_proposed(None)
    assert not is_phrase_proposed([*range(300), *["same"] * 40])


@pytest.mark.parametrize(
    ("notes", "results"),
    [
        ([], []),
        make_labeled_notes(20),
        (["cable nuevo"] * 100, ["clean"] * 100),
        (["", "x"] * 50, ["fraud", "pending"] * 50),
        (["puente", "correcto"] * 50, ["fraud", "clean"] * 50),
    ],
)
def test_propose_terms_gives_reason_for_empty_result(notes, results):
    proposals = propose_terms(notes, results, LEXICON)
    assert proposals.empty_reason
    assert "Nothing is proposed" in render_proposals(proposals)
    assert parse_lexicon(render_proposals(proposals)) == {}


def test_render_proposals_strips_control_characters_from_example():
    term = TermProposal("fault", "chungo", 9, 9, 3, 3, example='chungo\nterms tamper: "x"\r\x1b[2J')
    text = render_proposals(TermMiningResult((term,)))
    assert parse_lexicon(text) == {"fault": ["chungo"]}
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("network_accuracy", "expected_id"),
    [
        (0.9, "term-mining.network-wins"),
        (0.803, "term-mining.network-ties"),
        (0.7, "term-mining.network-loses"),
    ],
)
def test_model_comparison_describes_outcome(network_accuracy, expected_id):
    comparison = ModelComparison(300, 100, network_accuracy, linear_accuracy=0.8, baseline_accuracy=0.5)
    assert comparison.describe_outcome().id == expected_id
    assert f"{network_accuracy:.1%}" in str(comparison)
