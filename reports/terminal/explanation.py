"""Prints the explanation of one customer, legible in 80 columns without color."""

import io
from collections.abc import Iterator

from rich.console import Console

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, PluralMessage
from midas_es.engine.explanation.condition_trace import ConditionTrace
from midas_es.engine.explanation.trace import RuleFiring, Trace
from midas_es.reports.case_view import (
    build_bill_columns,
    describe_bills,
    describe_past_verdicts,
    describe_stake_value,
    format_visit_result,
    label_contact_fields,
)
from midas_es.reports.checksums import format_rule_location
from midas_es.reports.customer_view import (
    STARTING_POINT_NOTE,
    VERDICT_LABELS,
    describe_probability,
    describe_sustaining_signs,
    format_customer_attributes,
    format_firing_title,
    format_headline,
    format_note_categories,
    list_firing_remarks,
    list_inspection_instructions,
    split_note_by_highlights,
)
from midas_es.reports.event_view import EVENTS_HEADING, describe_events
from midas_es.reports.rule_view import STARTING_POINT_LABEL, format_plain_points
from midas_es.reports.score_breakdown import build_score_breakdown
from midas_es.reports.terminal.chart import render_consumption_chart
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph
from midas_es.reports.terminal.heat_map import render_heat_map
from midas_es.results.customer_detail import CustomerDetail

VERDICT_STYLES = {"suspect": "bold red", "undecided": "bold yellow", "clear": "bold green"}
_MAX_LISTED_VISITS = 8
_MAX_CONDITION_DEPTH = 20
_MAX_TABLE_WIDTH = 300
_INDENT = " " * 7
_TOPIC_INDENT = " " * 6
_VERDICT_HEADING = Message("explanation.verdict-heading", "Verdict")


def _format_points_column(points: float, indent: str = "") -> str:
    return f"{indent}{format_plain_points(points):>5}  "


def _print_firing(console: Console, trace: Trace, firing: RuleFiring, prefix: str = _INDENT) -> None:
    remarks = [format_rule_location(firing.rule), *list_firing_remarks(firing, trace, format_plain_points)]
    print_paragraph(console, f"{firing.rule.name} ({', '.join(map(str, remarks))})", prefix, "bold")
    print_paragraph(console, f"{format_firing_title(firing)} {firing.reason}".lstrip(), " " * len(prefix))


def _print_points(console: Console, trace: Trace) -> None:
    breakdown = build_score_breakdown(trace)
    if not breakdown.starting_firings and not breakdown.topics:
        return
    print_heading(console, Message("explanation.points", "Points"))
    if breakdown.starting_firings:
        text = f"{STARTING_POINT_LABEL}. {STARTING_POINT_NOTE}"
        print_paragraph(console, text, _format_points_column(breakdown.starting_points))
    for topic in breakdown.topics:
        print_paragraph(console, topic.heading, _format_points_column(topic.points), "bold cyan")
        for firing in topic.main_firings:
            _print_firing(console, trace, firing, _format_points_column(firing.points, _TOPIC_INDENT))
        for points, label in topic.iter_minor_items():
            print_paragraph(console, f"{label}.", _format_points_column(points, _TOPIC_INDENT))
    total = f"= {trace.score:g}"
    print_paragraph(console, Message("explanation.score", "Score"), f"{total:>5}  ", "bold cyan")
    if probability_note := describe_probability(trace, breakdown.has_group_rate):
        print_paragraph(console, probability_note, _INDENT)


def _print_fired_rules(console: Console, trace: Trace) -> None:
    _print_points(console, trace)
    unscored_firings = [firing for firing in trace.firings if not firing.is_scored and not firing.is_starting]
    for title, has_verdict in (
        (Message("explanation.other-findings", "Also found"), False),
        (_VERDICT_HEADING, True),
    ):
        if section_firings := [
            firing for firing in unscored_firings if bool(firing.rule.verdicts) == has_verdict
        ]:
            print_heading(console, title)
        for firing in section_firings:
            _print_firing(console, trace, firing)
    if signs_note := describe_sustaining_signs(trace):
        print_paragraph(console, signs_note, _INDENT, "bold")
    if not any(firing.rule.verdicts for firing in trace.firings):
        print_heading(console, _VERDICT_HEADING)
        print_paragraph(
            console,
            Message("explanation.no-verdict", "No rule gave a verdict, so the customer is undecided."),
            _INDENT,
        )
    if trace.conclusions:
        print_heading(console, Message("explanation.conclusions", "Chain of conclusions"))
    for name, rules in trace.conclusions.items():
        dependent_rules = [firing.rule.name for firing in trace.firings if name in firing.used_conclusions]
        print_paragraph(
            console, " -> ".join(filter(None, [", ".join(rules), name, ", ".join(dependent_rules)])), "  - "
        )


def _print_loss_estimate(console: Console, detail: CustomerDetail) -> None:
    if detail.trace.verdict != "suspect":
        return
    print_heading(console, Message("explanation.energy-heading", "Energy at stake"))
    if estimate := detail.loss_estimate:
        if estimate.onset:
            summary = Message(
                "explanation.energy-since",
                "About {kwh:,.0f} kWh, since {onset:%B %Y}, if a loss is confirmed.",
                kwh=estimate.kwh,
                onset=estimate.onset,
            )
        else:
            summary = Message(
                "explanation.energy", "About {kwh:,.0f} kWh, if a loss is confirmed.", kwh=estimate.kwh
            )
        print_paragraph(console, summary, "  ", "bold")
        print_paragraph(console, estimate.calculation_text, "  ")
        if stake_value := describe_stake_value(detail):
            print_paragraph(console, stake_value, "  ")
    else:
        print_paragraph(
            console,
            Message("explanation.energy-unknown", "Unknown: the records give no measure of it."),
            "  ",
        )


def _print_visits(console: Console, detail: CustomerDetail) -> None:
    if detail.visits:
        omitted_count = len(detail.visits) - _MAX_LISTED_VISITS
        print_heading(
            console,
            PluralMessage(
                "explanation.latest-visits",
                "Visits and notes (after {count} earlier)",
                "Visits and notes (after {count} earlier)",
                count=omitted_count,
            )
            if omitted_count > 0
            else Message("explanation.visits", "Visits and notes"),
        )
    for visit in detail.visits[-_MAX_LISTED_VISITS:]:
        note = "".join(
            f"[{text}]" if is_highlighted else text
            for text, is_highlighted in split_note_by_highlights(visit)
        )
        parts = [
            format_visit_result(visit),
            note and f'"{note}"',
            visit.highlight_spans and f"({format_note_categories(visit)})",
        ]
        print_paragraph(console, " ".join(str(part) for part in parts if part), f"  {visit.date}  ")


def _print_events(console: Console, detail: CustomerDetail) -> None:
    if detail.events:
        print_heading(console, EVENTS_HEADING)
    for label, dates in describe_events(detail.events):
        print_paragraph(console, f"{label}: {dates}", "  - ")


def _print_past_verdicts(console: Console, detail: CustomerDetail) -> None:
    if detail.past_verdicts:
        print_heading(console, Message("explanation.past-verdicts", "Earlier verdicts"))
    for sentence in describe_past_verdicts(detail):
        print_paragraph(console, sentence, "  ")


def print_bills(console: Console, detail: CustomerDetail) -> None:
    """Print the table of all the bills of `detail`, newest first."""
    if not detail.bills:
        return
    print_heading(console, describe_bills(detail.bills))
    columns = build_bill_columns(detail.bills)
    table = build_table(
        [str(column.header).replace(" ", "\n") for column in columns],
        zip(*(column.cells for column in columns), strict=True),
    )
    table.padding = (0, 0)
    for table_column, column in zip(table.columns, columns, strict=True):
        table_column.justify = "right" if column.is_numeric else "left"
    # A folded figure would be misread, so a wide table overflows the terminal instead.
    table.width = console.measure(table, options=console.options.update_width(_MAX_TABLE_WIDTH)).maximum
    console.print(table, crop=False)


def _iter_condition_lines(condition: ConditionTrace, depth: int = 0) -> Iterator[tuple[str, str]]:
    truth_label = "?" if condition.is_met is None else format_value(condition.is_met)
    text = (
        Message(
            "explanation.rule-condition",
            "rule {name} ({location})",
            name=condition.text,
            location=format_rule_location(condition.rule),
        )
        if condition.rule
        else condition.text
    )
    yield (
        f"{'  ' * min(depth + 1, _MAX_CONDITION_DEPTH)}{truth_label:<4}",
        str(text) + (f"  [{condition.formatted_values}]" if condition.formatted_values else ""),
    )
    for part in condition.children:
        yield from _iter_condition_lines(part, depth + 1)


def print_explanation(
    console: Console, detail: CustomerDetail, why_not: ConditionTrace | None = None
) -> None:
    """Print the chart, fired rules, loss estimate and visits of `detail`, then the trace `why_not`."""
    verdict = detail.trace.verdict
    print_paragraph(
        console,
        f"{detail.customer_id}: {str(VERDICT_LABELS[verdict]).upper()}, {format_headline(detail)}",
        style=VERDICT_STYLES[verdict],
    )
    if fields := label_contact_fields(detail.contact_fields):
        print_paragraph(console, "; ".join(f"{label}: {text}" for label, text in fields))
    print_paragraph(console, format_customer_attributes(detail))
    console.print()
    ascii_only = console.options.ascii_only
    for line in render_consumption_chart(detail, ascii_only) + render_heat_map(detail.curve, ascii_only):
        console.print(line, soft_wrap=True)
    _print_fired_rules(console, detail.trace)
    _print_loss_estimate(console, detail)
    _print_visits(console, detail)
    _print_events(console, detail)
    _print_past_verdicts(console, detail)
    if instructions := list_inspection_instructions(detail.trace):
        print_heading(
            console,
            Message("explanation.check-on-site", "Check on site")
            if verdict == "suspect"
            else Message("explanation.if-visited-check", "If visited, check"),
        )
        for instruction in instructions:
            print_paragraph(console, instruction, "  - ")
    if why_not:
        print_heading(
            console,
            Message("explanation.why-fired", "Why {rule} did fire", rule=why_not.text)
            if why_not.is_met
            else Message("explanation.why-not-fired", "Why {rule} did not fire", rule=why_not.text),
        )
        for prefix, text in _iter_condition_lines(why_not):
            print_paragraph(console, text, prefix)


def format_explanation(
    detail: CustomerDetail, why_not: ConditionTrace | None = None, *, show_bills: bool = False
) -> str:
    """Return the explanation of `detail` and `why_not` in 80 columns, and the bills if `show_bills`."""
    console = Console(file=(text := io.StringIO()), width=80, force_jupyter=False, markup=False, emoji=False)
    print_explanation(console, detail, why_not)
    if show_bills:
        print_bills(console, detail)
    return text.getvalue()
