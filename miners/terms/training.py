"""Proposes phrases that the lexicon lacks, from notes with known results.

A small neural network predicts the result from the unmatched phrases. Those with the largest effect are
proposed if their counts are significant. The lexicon changes only when a person accepts a proposal.
"""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import hstack, identity
from scipy.stats import hypergeom
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.neural_network import MLPClassifier

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.common.messages import Message
from midas_es.miners.notes.classifier import classify_notes
from midas_es.miners.notes.lexicon import Lexicon
from midas_es.miners.notes.phrase_matcher import PhraseMatcher
from midas_es.miners.terms.candidates import find_unmatched_phrases
from midas_es.miners.terms.export import ModelComparison, TermMiningResult, TermProposal

CATEGORY_BY_RESULT = {
    "fraud": "tamper",
    "ntl": "tamper",
    "fault": "fault",
    "clean": "clean",
    "no_access": "no_access",
}
MIN_NOTE_COUNT = 50
MIN_CUSTOMERS_PER_RESULT = 10
MAX_NOTES_PER_RESULT = 4_000  # notes that the models train on, which keeps them within seconds
MAX_NOTE_COUNT = 50_000  # more are sampled
MAX_PHRASE_COUNT = 3_000
MAX_CANDIDATES_PER_CATEGORY = 200  # phrases with the largest effect in the network
MAX_PROPOSALS_PER_CATEGORY = 25  # about as many as a person reviews carefully
MIN_CUSTOMERS_PER_PHRASE = 4
MIN_PRECISION = 0.7
FAMILY_WISE_ERROR_RATE = 0.05  # probability of any false proposal in a category
_HOLDOUT_INTERVAL = 4  # one customer in this many is held out
_MIN_NEW_CUSTOMER_SHARE = 0.25  # of a phrase's hits, not covered by an earlier proposal


def propose_terms(
    notes: Sequence[str],
    results: Sequence[str],
    lexicon: Lexicon,
    *,
    groups: Sequence[Hashable] | None = None,
    seed: int = 0,
) -> TermMiningResult:
    """Return the phrases of `notes` that predict `results` and that `lexicon` lacks.

    `groups` identifies each note's customer, so that a customer's notes are held out together.
    """
    visits = pd.DataFrame({"note": list(notes), "result": list(results)}, dtype="str")
    visits["customer"] = np.arange(len(visits)) if groups is None else pd.factorize(pd.Index(list(groups)))[0]
    visits = visits[visits["result"].isin(CATEGORY_BY_RESULT) & visits["note"].fillna("").str.strip().ne("")]
    visits = visits.sample(min(len(visits), MAX_NOTE_COUNT), random_state=seed)
    facts = pd.DataFrame(classify_notes(visits["note"].tolist(), lexicon), index=visits.index)
    is_fault_only = visits["result"].eq("ntl") & facts["fault"] & ~facts["tamper"]
    visits["category"] = visits["result"].map(CATEGORY_BY_RESULT).mask(is_fault_only, "fault")
    visits = visits[visits.groupby("category")["customer"].transform("nunique") >= MIN_CUSTOMERS_PER_RESULT]
    if len(visits) < MIN_NOTE_COUNT or visits["category"].nunique() < 2:
        return TermMiningResult(
            empty_reason=Message(
                "term-mining.too-few-notes",
                "Learning words takes {min_note_count} notes with a result, and two different results "
                "with {min_customer_count} customers each. These are {note_count:,} notes with a result.",
                min_note_count=MIN_NOTE_COUNT,
                min_customer_count=MIN_CUSTOMERS_PER_RESULT,
                note_count=len(facts),
            )
        )
    facts = facts.loc[visits.index]

    visits["is_holdout"] = _select_holdout_rows(visits)
    matcher = PhraseMatcher(lexicon)
    unmatched_phrases = [find_unmatched_phrases(note, matcher) for note in visits["note"]]
    visits["unmatched_phrases"] = pd.Series(unmatched_phrases, index=visits.index)
    if not visits["unmatched_phrases"][~visits["is_holdout"]].any():
        return TermMiningResult(
            empty_reason=Message(
                "term-mining.no-unmatched-words", "The lexicon already reads every word of these notes."
            )
        )

    vectorizer = CountVectorizer(analyzer=list, max_features=MAX_PHRASE_COUNT)
    vectorizer.fit(visits["unmatched_phrases"][~visits["is_holdout"]])
    has_phrase = vectorizer.transform(unmatched_phrases).tocsc()
    network, comparison = _train_models(
        hstack([has_phrase, facts.to_numpy()], format="csr", dtype=float), visits, seed
    )

    phrase_keys = vectorizer.get_feature_names_out()
    terms: list[TermProposal] = []
    for category, effects in zip(
        network.classes_, _compute_feature_effects(network)[: len(phrase_keys)].T, strict=True
    ):
        candidate_columns = [
            column
            for column in np.argsort(-effects, kind="stable")[:MAX_CANDIDATES_PER_CATEGORY]
            if effects[column] > 0
        ]
        is_unclassified = ~facts[category].to_numpy()
        rows_by_phrase = {
            phrase_keys[column]: has_phrase[is_unclassified, column].indices for column in candidate_columns
        }
        terms += _select_significant_phrases(
            str(category), rows_by_phrase, visits[is_unclassified], FAMILY_WISE_ERROR_RATE / len(phrase_keys)
        )
    empty_reason = (
        None
        if terms
        else Message(
            "term-mining.no-significant-phrase",
            "No phrase that the lexicon lacks goes reliably with one result.",
        )
    )
    return TermMiningResult(tuple(terms), comparison, empty_reason)


def _select_holdout_rows(visits: pd.DataFrame) -> pd.Series[bool]:
    """Hold out whole customers, stratified by category. One with several counts under the rarest."""
    category_sizes = visits.groupby("category")["customer"].transform("nunique")
    first_visits = visits.loc[category_sizes.sort_values(kind="stable").index].drop_duplicates("customer")
    is_selected = first_visits.groupby("category").cumcount() % _HOLDOUT_INTERVAL == _HOLDOUT_INTERVAL - 1
    return visits["customer"].isin(first_visits["customer"][is_selected])


def _train_models(inputs: Any, visits: pd.DataFrame, seed: int) -> tuple[Any, ModelComparison]:
    """Return the trained network, and its comparison with a linear model trained on the same notes."""
    categories, is_holdout = visits["category"].to_numpy(dtype=str), visits["is_holdout"].to_numpy()
    # Each result gets the same number of notes, or the models would learn to answer "clean".
    rows_by_category = [
        np.flatnonzero((categories == category) & ~is_holdout) for category in np.unique(categories)
    ]
    rows_per_category = min(max(map(len, rows_by_category)), MAX_NOTES_PER_RESULT)
    training_rows = np.concatenate(
        [np.resize(rows, rows_per_category) for rows in rows_by_category if len(rows)]
    )
    network = MLPClassifier((32,), alpha=0.1, learning_rate_init=0.01, max_iter=30, random_state=seed)
    results = np.unique(categories[is_holdout])
    scores = []
    for model in (network, LogisticRegression()):
        # The network's low iteration limit is deliberate.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(inputs[training_rows], categories[training_rows])
        predictions = model.predict(inputs[is_holdout])
        scores.append(
            float(recall_score(categories[is_holdout], predictions, labels=results, average="macro"))
        )
    return network, ModelComparison(
        len(set(training_rows)), int(is_holdout.sum()), scores[0], scores[1], 1 / len(results)
    )


def _compute_feature_effects(network: Any) -> FloatArray:
    """Return how much each input alone raises the probability that `network` gives to each category."""
    probabilities = network.predict_proba(identity(network.n_features_in_, format="csr"))
    return np.asarray(probabilities - network.predict_proba(np.zeros((1, network.n_features_in_))))


def _select_significant_phrases(
    category: str, rows_by_phrase: dict[str, IntArray], visits: pd.DataFrame, max_p_value: float
) -> Iterator[TermProposal]:
    """Yield the significant phrases by ascending p-value, skipping those that cover few new customers."""
    customer_codes, is_holdout = visits["customer"].to_numpy(), visits["is_holdout"].to_numpy()
    is_correct = visits["category"].eq(category).to_numpy()

    def count_customers(rows: IntArray) -> tuple[int, int]:
        hit_rows = rows[is_correct[rows]]
        return len(set(customer_codes[rows].tolist())), len(set(customer_codes[hit_rows].tolist()))

    total_count, total_hit_count = count_customers(np.flatnonzero(~is_holdout))
    significant_phrases = []
    for key, rows in rows_by_phrase.items():
        customer_count, hit_count = count_customers(rows[~is_holdout[rows]])
        holdout_count, holdout_hit_count = count_customers(rows[is_holdout[rows]])
        # The precision must also be at least halfway from the category's base rate to 1.
        min_precision = max(MIN_PRECISION, (1 + total_hit_count / max(total_count, 1)) / 2)
        if (
            hit_count < max(MIN_CUSTOMERS_PER_PHRASE, min_precision * customer_count)
            or 2 * holdout_hit_count < holdout_count
        ):
            continue
        log_p_value = hypergeom.logsf(hit_count - 1, total_count, total_hit_count, customer_count)
        if log_p_value <= np.log(max_p_value):
            counts = (customer_count, hit_count, holdout_count, holdout_hit_count)
            # Of two phrases with the same p-value, the longer is more specific and sorts first.
            significant_phrases.append((log_p_value, -key.count(" "), key, rows[is_correct[rows]], counts))

    covered_customers: set[int] = set()
    proposal_count = 0
    for *_, key, rows, counts in sorted(significant_phrases, key=lambda entry: entry[:3]):
        if (
            len(set(customer_codes[rows]) - covered_customers)
            >= max(MIN_CUSTOMERS_PER_PHRASE, counts[1] * _MIN_NEW_CUSTOMER_SHARE)
            and proposal_count < MAX_PROPOSALS_PER_CATEGORY
        ):
            covered_customers.update(customer_codes[rows])
            proposal_count += 1
            spelling_counts = Counter(phrases[key] for phrases in visits["unmatched_phrases"].iloc[rows])
            spelling = spelling_counts.most_common(1)[0][0]
            yield TermProposal(category, spelling, *counts, example=min(visits["note"].iloc[rows], key=len))
