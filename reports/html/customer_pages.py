"""Renders printable customer pages."""

from collections.abc import Iterable, Mapping

from midas_es.common.messages import Message
from midas_es.engine.explanation.condition_trace import ConditionTrace
from midas_es.reports.html.environment import get_template_environment
from midas_es.results.customer_detail import CustomerDetail
from midas_es.results.models import RunMetadata


def render_customer_pages(
    details: Iterable[CustomerDetail],
    metadata: RunMetadata,
    *,
    headings: Mapping[str, Message | str] | None = None,
    front_matter: str = "",
    why_not: ConditionTrace | None = None,
    prints_all_bills: bool = False,
) -> str:
    """Render a document that prints one sheet for each of `details`.

    `headings` maps customer ids to a line above their page. `front_matter` comes first and is not
    escaped, so it must be safe HTML. `why_not` is a condition trace for a single customer. With
    `prints_all_bills`, a page takes as many sheets as its bills need.
    """
    details = list(details)
    fired_names = {firing.rule.name for detail in details for firing in detail.trace.firings}
    rules = [rule for name, rule in metadata.knowledge_base.rules.items() if name in fired_names]
    template = get_template_environment().get_template("customer_pages.html")
    return template.render(
        details=details,
        metadata=metadata,
        headings=headings or {},
        front_matter=front_matter,
        rules=rules,
        why_not=why_not,
        prints_all_bills=prints_all_bills,
    )
