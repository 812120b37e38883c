"""Renders a region's report, bounded in size so that it can be emailed."""

from collections.abc import Iterable, Sequence
from typing import Any

from midas_es.reports.aggregates import aggregate_by_column, aggregate_by_rule, select_suspects
from midas_es.reports.checksums import compute_file_checksums, compute_knowledge_base_checksum
from midas_es.reports.html.environment import get_template_environment
from midas_es.reports.html.table_payload import serialize_customer_table
from midas_es.results.customer_detail import CustomerDetail
from midas_es.results.models import AnalysisResult

MAX_LISTED_CUSTOMERS = 150_000
MAX_DETAILED_CUSTOMERS = 1_000
_FULL_HISTORY_PAGE_COUNT = 100  # the first pages, which list more bills
_FULL_BILL_COUNT, _RECENT_BILL_COUNT = 36, 12
_MAX_TABLE_PAYLOAD_BYTES = 6_500_000
_MAX_CUSTOMER_DATA_BYTES = 9_300_000  # the table payload and the detail pages together


def _build_bounded_table_payload(analysis: AnalysisResult) -> tuple[int, str]:
    row_count = min(len(analysis.results), MAX_LISTED_CUSTOMERS)
    while True:
        payload = serialize_customer_table(analysis, row_count)
        if (size := len(payload.encode())) <= _MAX_TABLE_PAYLOAD_BYTES or not row_count:
            return row_count, payload
        row_count = int(0.98 * row_count * _MAX_TABLE_PAYLOAD_BYTES / size)


def _render_bounded_details(
    details: Iterable[CustomerDetail], rules_checksum: str, remaining_bytes: int
) -> list[str]:
    macros: Any = get_template_environment().get_template("customer_detail.html").module
    pages = []
    for index, detail in enumerate(details):
        bill_count = _FULL_BILL_COUNT if index < _FULL_HISTORY_PAGE_COUNT else _RECENT_BILL_COUNT
        page = macros.render_customer(detail, rules_checksum, max_bill_count=bill_count)
        if (remaining_bytes := remaining_bytes - len(page.encode())) < 0:
            break
        pages.append(page)
    return pages


def render_region_report(analysis: AnalysisResult, details: Sequence[CustomerDetail]) -> str:
    """Render `analysis` with the top customers' `details`."""
    results, knowledge_base = analysis.results, analysis.metadata.knowledge_base
    listed_count, payload = _build_bounded_table_payload(analysis)
    details = details[: min(listed_count, MAX_DETAILED_CUSTOMERS)]
    suspects = select_suspects(results)
    template = get_template_environment().get_template("region_report.html")
    return template.render(
        metadata=analysis.metadata,
        result_count=len(results),
        verdict_counts=results["verdict"].value_counts().to_dict(),
        suspect_kwh=suspects["unbilled_kwh"].dropna(),
        kinds=list(aggregate_by_column(suspects, "kind").itertuples()),
        zones=list(aggregate_by_column(results, "zone").itertuples())
        if results["zone"].notna().any()
        else [],
        rules=list(aggregate_by_rule(analysis).itertuples()),
        file_checksums=compute_file_checksums(knowledge_base),
        listed_count=listed_count,
        table_payload=payload,
        detail_pages=_render_bounded_details(
            details,
            compute_knowledge_base_checksum(knowledge_base),
            _MAX_CUSTOMER_DATA_BYTES - len(payload.encode()),
        ),
    )
