"""The Jinja environment of all pages."""

import re
from base64 import b64encode
from dataclasses import replace
from functools import cache
from hashlib import sha256

lazy from jinja2 import Environment, PackageLoader, StrictUndefined
lazy from markupsafe import Markup, escape

from midas_es.common.formatting import format_identifier, format_value
from midas_es.common.messages import Message, get_translations
from midas_es.common.text import sanitize_text
from midas_es.engine.explanation.roles import has_rate_title, is_starting_rule
from midas_es.engine.language.unparser import unparse_statement
from midas_es.reports import case_view, customer_view, event_view
from midas_es.reports.checksums import compute_knowledge_base_checksum, format_rule_location
from midas_es.reports.html.consumption_chart import compute_chart_geometry
from midas_es.reports.html.heat_map import compute_heat_map_geometry
from midas_es.reports.rule_view import (
    STARTING_POINT_LABEL,
    describe_full_points,
    format_points,
    format_score,
    get_rule_title,
)
from midas_es.reports.score_breakdown import build_score_breakdown


def _sanitize_template_value(value: object) -> object:
    """Sanitize `value` if it is a plain string or a message. `Markup` is returned unchanged."""
    return sanitize_text(str(value)) if type(value) is str or isinstance(value, Message) else value


def _compute_script_hash(script: str) -> str:
    return b64encode(sha256(script.encode()).digest()).decode()


def _render_code_spans(message: Message) -> Markup:
    """Escape `message`, and render its Markdown code spans as `<code>` elements."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", escape(sanitize_text(str(message)))))


def _translate_message(message_id: str, template: str) -> str:
    return get_translations().pgettext(message_id, template)


def _translate_plural(message_id: str, singular: str, plural: str, count: int) -> str:
    return get_translations().npgettext(message_id, singular, plural, int(count))


@cache
def get_template_environment() -> Environment:
    """Return the shared environment, which autoescapes, and looks up translations when it renders."""
    environment = Environment(
        loader=PackageLoader("midas_es.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_sanitize_template_value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        extensions=["jinja2.ext.i18n"],
    )
    environment.policies["ext.i18n.trimmed"] = True
    environment.globals |= {
        "pgettext": _translate_message,
        "npgettext": _translate_plural,
        "case_view": case_view,
        "customer_view": customer_view,
        "event_view": event_view,
        "compute_chart_geometry": compute_chart_geometry,
        "compute_heat_map_geometry": compute_heat_map_geometry,
        "build_score_breakdown": build_score_breakdown,
        "format_points": format_points,
        "STARTING_POINT_LABEL": STARTING_POINT_LABEL,
    }
    environment.tests |= {"starting_rule": is_starting_rule, "titled_by_rate": has_rate_title}
    environment.filters |= {
        "format_value": format_value,
        "format_integer": lambda number: format_value(number, "0"),
        "format_points": format_points,
        "describe_full_points": lambda points, rule: describe_full_points(rule, format_points(points)),
        "format_score": format_score,
        "format_identifier": format_identifier,
        "format_rule_location": format_rule_location,
        "get_rule_title": get_rule_title,
        "unparse_rule": lambda rule: unparse_statement(replace(rule, examples=())),
        "compute_checksum": compute_knowledge_base_checksum,
        "compute_script_hash": _compute_script_hash,
        "render_code_spans": _render_code_spans,
        # `trans` escapes its variables but bypasses `finalize`, so user text in it needs this filter.
        "sanitize": _sanitize_template_value,
    }
    return environment
