"""Writes an attribute selection as JSON or HTML."""

from pathlib import Path

from midas_es.common.files import open_atomic
from midas_es.miners.attributes.maia import AttributeSelectionResult
from midas_es.reports.export.json_documents import serialize_attribute_selection
from midas_es.reports.html.attribute_report import render_attribute_report

ATTRIBUTE_SELECTION_RENDERERS = {".json": serialize_attribute_selection, ".html": render_attribute_report}


def write_attribute_selection(result: AttributeSelectionResult, output_path: Path) -> None:
    """Write `result` atomically, in the format that the suffix of `output_path` names."""
    with open_atomic(output_path) as temporary_path:
        temporary_path.write_text(
            ATTRIBUTE_SELECTION_RENDERERS[output_path.suffix.lower()](result), encoding="utf-8"
        )
