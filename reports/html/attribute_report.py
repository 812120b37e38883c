"""Renders an attribute selection as HTML."""

from midas_es.miners.attributes.maia import AttributeSelectionResult
from midas_es.reports.attribute_view import METHOD_LABELS, build_selection_tables, summarize_selection
from midas_es.reports.html import attribute_charts
from midas_es.reports.html.environment import get_template_environment


def render_attribute_report(result: AttributeSelectionResult) -> str:
    """Render `result` as a self-contained page."""
    template = get_template_environment().get_template("attribute_report.html")
    return template.render(
        result=result,
        summarize_selection=summarize_selection,
        build_selection_tables=build_selection_tables,
        charts=attribute_charts,
        method_labels=METHOD_LABELS,
    )
