"""Traces an expression to the input columns that it is computed from."""

from collections.abc import Sequence

from midas_es.engine.language import nodes
from midas_es.miners.detectors import DETECTORS

_PERIOD_COLUMNS = ("period_start", "period_end", "period_months", "period_days")
_DAILY_USE_COLUMNS = ("kwh", "estimated", *_PERIOD_COLUMNS)
# Where a detector is absent, it is computed from `_DAILY_USE_COLUMNS`. Its required columns are added.
_SOURCE_COLUMNS = {
    "days": ("days", *_PERIOD_COLUMNS),
    "gap_days": _PERIOD_COLUMNS,
    "daily_kwh": _DAILY_USE_COLUMNS,
    "index_advance": ("index_advance", "index_start", "index_end"),
    "peer_rank": _DAILY_USE_COLUMNS,
    "cnae_division": (),
    "contract_live": ("contract_start",),
    "valid_readings": ("estimated", "kwh_read", *_PERIOD_COLUMNS),
    "billing_cycle": _PERIOD_COLUMNS,
    "months_of_history": _PERIOD_COLUMNS,
    "expected_readings": _PERIOD_COLUMNS,
    "months_since_last_bill": ("period_end",),
    "months_behind_region": ("period_end",),
    "transformer_daily_kwh": ("transformer_id",),
    "balance_daily_kwh": ("transformer_id", *_DAILY_USE_COLUMNS),
    "variability": ("zone", *_DAILY_USE_COLUMNS),
    "variability_outlier": ("zone", *_DAILY_USE_COLUMNS),
}
_PEER_FACTS = ("peer_rank", "peer_drop")


def list_source_columns(expression: nodes.Expression, peer_columns: Sequence[str]) -> frozenset[str]:
    """Return the input columns behind `expression`. `peer_columns` define the peer groups."""
    columns: set[str] = set()
    for name in nodes.list_referenced_names(expression):
        if detector := DETECTORS.get(name):
            columns.update(_SOURCE_COLUMNS.get(detector.base_fact_name or name, _DAILY_USE_COLUMNS))
            columns.update(detector.required_columns)
            if detector.base_fact_name:
                columns.add("kwh" + name.removeprefix(detector.base_fact_name))
        else:
            columns.update(_SOURCE_COLUMNS.get(name, (name,)))
        if name in _PEER_FACTS:
            columns.update(peer_columns)
    for node in expression.walk_tree():
        if isinstance(node, nodes.WindowAggregate) and node.table not in (None, "bills"):
            columns = columns - {"date"} | {str(node.table)}  # so that --exclude can name a dated table
        elif isinstance(node, nodes.WindowAggregate):
            columns.update(("period_end", "service") if node.service else ("period_end",))
    return frozenset(columns)
