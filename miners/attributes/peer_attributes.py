"""Selects the attributes that define a customer's peers: those that best predict consumption."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray
from midas_es.common.messages import Message
from midas_es.engine.language import nodes
from midas_es.engine.language.unparser import unparse_statement
from midas_es.engine.symbols import DataType, SymbolTable
from midas_es.miners.attributes.forest import ForestConfig
from midas_es.miners.attributes.preprocessing import TEST_FRACTION, RegressionData
from midas_es.miners.attributes.selection import (
    drop_correlated_attributes,
    find_plateau_counts,
    rank_attributes,
    run_forward_selection,
)
from midas_es.miners.facts.column_profile import DatasetProfile

MAX_PEER_ATTRIBUTE_COUNT = 3
MIN_CUSTOMER_COUNT, MAX_SAMPLE_SIZE = 100, 12_000
QUANTILE_BIN_COUNT = 10
PRIOR_CUSTOMER_COUNT = 10  # weight of the overall mean in each group's mean, in customers
PLATEAU_TOLERANCE = 0.01  # an attribute must reduce the squared error by this share
CONSUMPTION_FACT = "mean_daily_kwh"

_TREE_COUNT = 40
_SAMPLE_ROWS_PER_LEAF_ROW = 50
_LEAF_SIZE_RANGE = (5, 30)
_CHANCE_R2_FACTOR = 15  # divided by the row count, the R² that is attributed to chance
_MAX_UNBINNED_VALUE_COUNT = 3 * QUANTILE_BIN_COUNT
# These can change over time, so they may be columns of the bills table.
_TIME_VARYING_ATTRIBUTES = ("activity", "tariff", "zone", "contracted_kw", "phases")


@dataclass(frozen=True)
class PeerAttributeSelection:
    """The selected attributes. Empty if none predicts consumption, or there are too few customers."""

    selected: tuple[str, ...] = ()
    importance: dict[str, float] = field(default_factory=dict)  # shares among the selected
    r2: float = 0.0  # of log consumption, on the test set


def select_peer_attributes(
    customers: pd.DataFrame, consumption: FloatArray, seed: int = 0
) -> PeerAttributeSelection:
    """Select the columns of `customers` that best predict `consumption`, each row's mean daily kWh.

    Rows with missing or negative `consumption` are ignored. `seed` determines the sample and the forests.
    """
    shuffled_rows = np.random.default_rng(seed).permutation(
        np.flatnonzero(np.isfinite(consumption) & (consumption >= 0))
    )
    if len(shuffled_rows) < MIN_CUSTOMER_COUNT or customers.shape[1] == 0:
        return PeerAttributeSelection()
    log_consumption = np.log1p(consumption[shuffled_rows])

    # A forest needs numbers, so the attributes are target-encoded. The means come from customers outside
    # the sample; otherwise an attribute that is unique per customer would seem to predict perfectly.
    sample_size = min(len(shuffled_rows) // 2, MAX_SAMPLE_SIZE)
    encoded_attributes = pd.DataFrame(
        {
            name: _compute_target_encoding(values.iloc[shuffled_rows], log_consumption, sample_size)
            for name, values in customers.items()
        }
    )
    test_row_count = round(sample_size * TEST_FRACTION)
    test, training = (
        RegressionData(encoded_attributes.iloc[:test_row_count], log_consumption[:test_row_count]),
        RegressionData(encoded_attributes.iloc[test_row_count:], log_consumption[test_row_count:sample_size]),
    )
    if np.ptp(training.target) == 0:
        return PeerAttributeSelection()

    leaf_size = int(np.clip(sample_size // _SAMPLE_ROWS_PER_LEAF_ROW, *_LEAF_SIZE_RANGE))
    forest = ForestConfig(_TREE_COUNT, min_samples_leaf=leaf_size, random_state=seed)
    candidates, _ = drop_correlated_attributes(training, rank_attributes(training, forest))
    subsets = run_forward_selection(training, candidates, forest, MAX_PEER_ATTRIBUTE_COUNT)
    scores = {
        len(subset): forest.compute_validation_and_test_r2(
            training.select_columns(subset), test.select_columns(subset)
        )
        for subset in subsets[:MAX_PEER_ATTRIBUTE_COUNT]
    }
    # With few customers, chance alone explains more variance.
    tolerance = max(PLATEAU_TOLERANCE, _CHANCE_R2_FACTOR / len(training.target))
    count = find_plateau_counts(
        {0: 0.0} | {count: validation_r2 for count, (validation_r2, _) in scores.items()}, tolerance
    )[0]
    if count == 0:
        return PeerAttributeSelection()
    ranking = rank_attributes(training.select_columns(subsets[count - 1]), forest)
    importance = {attribute.name: attribute.importance for attribute in ranking}
    return PeerAttributeSelection(tuple(importance), importance, scores[count][1])


def _compute_target_encoding(values: pd.Series, log_consumption: FloatArray, sample_size: int) -> FloatArray:
    """Encode the first `sample_size` of `values` as their group's mean residual of `log_consumption`.

    The means come from the remaining rows, and are shrunk towards zero.
    """
    if values.dtype.kind in "iufM" and values.nunique() > _MAX_UNBINNED_VALUE_COUNT:
        values = values.rank(pct=True) * QUANTILE_BIN_COUNT // 1
    group_codes, unique_values = pd.factorize(values, use_na_sentinel=False)  # missing values form a group
    encoding_codes = group_codes[sample_size:]
    residuals = log_consumption[sample_size:] - log_consumption[sample_size:].mean()
    group_sums = np.bincount(encoding_codes, residuals, len(unique_values))
    group_sizes = np.bincount(encoding_codes, minlength=len(unique_values))
    return np.asarray((group_sums / (group_sizes + PRIOR_CUSTOMER_COUNT))[group_codes[:sample_size]])


def list_candidate_attributes(profile: DatasetProfile, symbol_table: SymbolTable) -> list[str]:
    """List the columns in `profile` that are facts in `symbol_table`, except dates and identifiers."""
    return sorted(
        {
            name
            for (table, name), column_profile in profile.items()
            if (table == "customers" or name in _TIME_VARYING_ATTRIBUTES) and name in symbol_table.facts
            if symbol_table.facts[name].data_type != DataType.DATE and not column_profile.is_identifier(name)
        }
    )


def build_peers_file(facts: pd.DataFrame, declarations: list[nodes.ColumnDeclaration]) -> tuple[str, Message]:
    """Return the text of a .rules file with a `peers` statement mined from `facts`, and a summary.

    The file repeats those of `declarations` that declare a selected column.
    """
    selection = select_peer_attributes(
        facts.drop(columns=["customer_id", CONSUMPTION_FACT]), facts[CONSUMPTION_FACT].to_numpy()
    )
    if not selection.selected:
        summary = Message(
            "peers.nothing-selected",
            "There was nothing to learn: no attribute predicts consumption, so the usual peers stay.",
        )
        return f"# {summary}\n", summary
    shares = [f"{name} {share:.0%}" for name, share in selection.importance.items()]
    summary = Message(
        "peers.selected",
        "These explain {r2:.0%} of the variation in log use of held-out customers: {shares}.",
        r2=selection.r2,
        shares=shares,
    )
    statements: list[nodes.Statement] = [
        column for column in declarations if column.name in selection.selected
    ]
    statements.append(nodes.PeersDeclaration(tuple(map(nodes.Name, selection.selected))))
    header = f"# Machine-written. {summary}\n# Where a group is small, the last attribute is dropped first.\n"
    return header + "".join(map(unparse_statement, statements)), summary
