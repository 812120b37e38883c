"""The presentation of a customer's records: contact fields, bills, past verdicts and the stake in money."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from midas_es.common.formatting import format_identifier, format_value
from midas_es.common.messages import Message, PluralMessage
from midas_es.reports.rule_view import format_score
from midas_es.results.bill_records import BillRecord
from midas_es.results.customer_detail import CustomerDetail, PastVerdict, VisitRecord
from midas_es.results.models import EnergyPrice
from midas_es.schema.addresses import get_address_label

_MIN_WHOLE_AMOUNT = 100  # of money; a smaller one keeps its cents
_MAX_QUANTITY_DECIMALS = 3
_MAX_VERDICT_SPAN_COUNT = 6
_ESTIMATED_LABEL = Message("bill-table.estimated", "estimated")
_NOT_READ_LABEL = Message("bill-table.not-read", "not read")


@dataclass(frozen=True)
class BillColumn:
    """A column of the table of bills."""

    header: Message
    cells: Sequence[str]
    is_numeric: bool


def format_money(kwh: float, price: EnergyPrice) -> str:
    """Format the value of `kwh` at `price`, with its currency."""
    amount = kwh * price.per_kwh
    return f"{format_value(amount, '0' if amount >= _MIN_WHOLE_AMOUNT else '2')} {price.currency}".strip()


def describe_stake_value(detail: CustomerDetail) -> Message | None:
    """Return the value of the energy at stake of `detail`, or None if it or the price is unknown."""
    if not (detail.loss_estimate and detail.price):
        return None
    return Message(
        "case.stake-value",
        "At {price} a kWh, that is about {amount}.",
        price=f"{format_value(detail.price.per_kwh, 'full')} {detail.price.currency}".strip(),
        amount=format_money(detail.loss_estimate.kwh, detail.price),
    )


def label_contact_fields(fields: Mapping[str, str]) -> list[tuple[Message | str, str]]:
    """Return each of `fields` as a label and a text. Only address components have translated labels."""
    return [
        (get_address_label(name) or format_identifier(name).capitalize(), text)
        for name, text in fields.items()
    ]


def format_quantity(value: float | None) -> str:
    """Format `value` with all its integer digits, as on a bill or a meter. None gives an empty string."""
    return "" if value is None else format_value(round(value, _MAX_QUANTITY_DECIMALS), "full")


def _format_reading_type(bill: BillRecord) -> str:
    return str(_ESTIMATED_LABEL if bill.estimated else _NOT_READ_LABEL if bill.reading_skipped else "")


def build_bill_columns(bills: Sequence[BillRecord]) -> list[BillColumn]:
    """Return the table of `bills`, newest first, without the columns that would add nothing."""

    def build_column(
        header: Message, get_value: Callable[[BillRecord], float | str | None], *, is_numeric: bool = True
    ) -> BillColumn:
        values = map(get_value, reversed(bills))
        cells = [value if isinstance(value, str) else format_quantity(value) for value in values]
        return BillColumn(header, cells, is_numeric)

    has_several_meters = len({bill.meter_id for bill in bills} - {None}) > 1
    has_multiplier = any(bill.multiplier not in (None, 1) for bill in bills)
    has_other_reading = any(bill.kwh_read not in (None, bill.kwh) for bill in bills)
    columns = [
        build_column(
            Message("bill-table.start", "From"), lambda bill: str(bill.period_start), is_numeric=False
        ),
        build_column(Message("bill-table.end", "To"), lambda bill: str(bill.period_end), is_numeric=False),
        build_column(Message("bill-table.days", "Days"), lambda bill: bill.day_count),
        build_column(Message("bill-table.kwh", "kWh billed"), lambda bill: bill.kwh),
        build_column(Message("bill-table.reading-type", "Reading"), _format_reading_type, is_numeric=False),
        build_column(Message("bill-table.index-start", "Start index"), lambda bill: bill.index_start),
        build_column(Message("bill-table.index-end", "End index"), lambda bill: bill.index_end),
        build_column(
            Message("bill-table.multiplier", "Mult."),
            lambda bill: bill.multiplier if has_multiplier else None,
        ),
        build_column(
            Message("bill-table.kwh-read", "kWh read"),
            lambda bill: bill.kwh_read if has_other_reading else None,
        ),
        build_column(Message("bill-table.prepaid-kwh", "kWh bought"), lambda bill: bill.prepaid_kwh),
        build_column(Message("bill-table.max-kw", "Peak kW"), lambda bill: bill.max_kw),
        build_column(
            Message("bill-table.meter", "Meter"),
            lambda bill: bill.meter_id if has_several_meters else None,
            is_numeric=False,
        ),
        build_column(
            Message("bill-table.register", "Register"), lambda bill: bill.register, is_numeric=False
        ),
    ]
    return [column for column in columns if any(column.cells)]


def describe_bills(bills: Sequence[BillRecord]) -> Message:
    """Return the heading of the table of `bills`."""
    if any(bill.prepaid_kwh is not None for bill in bills):
        return Message("bill-table.prepaid-heading", "Purchases, and the use estimated between them")
    return Message("bill-table.heading", "Bills, as billed")


def find_last_reading(bills: Sequence[BillRecord]) -> BillRecord | None:
    """Return the latest of `bills` that has an index from an actual reading."""
    read_bills = (bill for bill in reversed(bills) if not (bill.estimated or bill.reading_skipped))
    return next((bill for bill in read_bills if bill.index_end is not None), None)


def format_visit_result(visit: VisitRecord) -> str:
    """Format the result of `visit`, with the reading found and the energy recovered."""
    labels: list[Message | str] = [format_identifier(visit.result)]
    if visit.reading_found is not None:
        labels.append(
            Message("case.reading-found", "reading {value}", value=format_quantity(visit.reading_found))
        )
    if visit.recovered_kwh:
        labels.append(Message("case.recovered", "{kwh:,.0f} kWh recovered", kwh=visit.recovered_kwh))
    return ", ".join(filter(None, map(str, labels)))


def _describe_verdict_span(verdicts: Sequence[PastVerdict]) -> Message:
    parameters = {"start": verdicts[0].date, "end": verdicts[-1].date}
    if (score := verdicts[-1].suspect_score) is None:
        return PluralMessage(
            "case.past-non-suspect",
            "{end}: not a suspect.",
            "{start} to {end}: not a suspect in {count} analyses.",
            count=len(verdicts),
            **parameters,
        )
    return PluralMessage(
        "case.past-suspect",
        "{end}: suspect, with a score of {score}.",
        "{start} to {end}: suspect in {count} analyses, last with a score of {score}.",
        count=len(verdicts),
        score=format_score(score),
        **parameters,
    )


def describe_past_verdicts(detail: CustomerDetail) -> list[Message]:
    """Return a sentence for each of the latest runs of equal past verdicts of `detail`, newest first."""
    spans = groupby(detail.past_verdicts, lambda verdict: verdict.suspect_score is None)
    return [_describe_verdict_span(list(span)) for _, span in spans][::-1][:_MAX_VERDICT_SPAN_COUNT]
