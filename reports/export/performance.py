"""The JSON document and the workbook of `performance`."""

import json
from typing import Any

import pandas as pd

from midas_es.common.messages import Message, render_messages
from midas_es.reports import performance_view
from midas_es.results.performance import PerformanceResult


def _encode_rows(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))


def serialize_performance(result: PerformanceResult) -> str:
    """Serialize `result` as JSON. The keys are an interface, and an unknown figure is null."""
    document = {
        "price": result.price,
        "currency": result.currency or None,
        "total": next(iter(_encode_rows(result.total)), None),
        **{name: _encode_rows(table) for name, table in result.tables.items()},
        "suspects_beat_random": result.are_suspects_better,
        "fallen_rules": [
            {
                "rule": decline.rule,
                "since": decline.start_date,
                "earlier": {"losses": decline.earlier_losses, "findings": decline.earlier_visits},
                "recent": {"losses": decline.recent_losses, "findings": decline.recent_visits},
            }
            for decline in result.declines
        ],
        "mining": {
            "due": result.mining.is_ready,
            "since": result.mining.last_mined_date,
            "losses": result.mining.new_losses,
            "clean": result.mining.new_clean,
        },
    }
    return json.dumps(document, indent=2, ensure_ascii=False, default=str) + "\n"


def build_performance_sheets(result: PerformanceResult) -> dict[str, pd.DataFrame]:
    """Build the sheets of `result` by name: the summary, the total, and each grouping."""
    paragraphs = [
        *performance_view.iter_performance_summary(result),
        performance_view.HIT_RATE_DEFINITION,
        *performance_view.iter_rule_declines(result),
        performance_view.describe_mining_readiness(result.mining),
    ]
    sheets = {title: result.tables[name] for name, title in performance_view.TABLE_TITLES.items()} | {
        Message("performance.total-sheet", "Total"): result.total,
        Message("performance.summary-sheet", "Summary"): pd.DataFrame(
            {"remark": render_messages(paragraphs)}
        ),
    }
    return {str(name): table for name, table in sheets.items()}
