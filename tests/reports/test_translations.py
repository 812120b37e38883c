"""Tests that templates and help look up the catalog each time they are rendered."""

from dataclasses import replace
from gettext import NullTranslations

from midas_es.common.messages import use_translations
from midas_es.reports.html.customer_pages import render_customer_pages
from tests.support.report_dataset import MARKUP_TEXT


class IdTranslations(NullTranslations):
    """A catalog that prefixes each template with its message id."""

    def pgettext(self, context, message):
        return f"[{context}] {message}"

    def npgettext(self, context, singular, plural, count):
        return self.pgettext(context, singular if count == 1 else plural)


def test_cached_templates_use_current_catalog(analysis, report_path, tmp_path):
    with use_translations(IdTranslations()):
        analysis.write(translated_path := tmp_path / "translated.html")
    translated_html = translated_path.read_text("utf-8")
    for expected in "[region-report.scope] 60 customers", "[customer-detail.billed]", "[region-report.rank]":
        assert expected in translated_html
    analysis.write(english_path := tmp_path / "english.html")
    assert english_path.read_bytes() == report_path.read_bytes()


def test_trans_block_escapes_and_sanitizes_user_text(analysis):
    [detail] = analysis.get_customer_details([MARKUP_TEXT])
    html = render_customer_pages(
        [replace(detail, customer_id="<u>\u202e")], analysis.analysis_result.metadata
    )
    assert "<title>Customer &lt;u&gt;\ufffd</title>" in html


def test_parameter_help_uses_current_catalog(cli):
    with use_translations(IdTranslations()):
        output = cli("explain", "--help").stdout
    for message_id in "help.explain", "help.bills", "help.explain-why-not", "help.as-of":
        assert f"[{message_id}]" in output
