"""Decides which customer, day and stored visit each row of a visit list refers to."""

import datetime
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.parsing.dates import DATE_ORDERS
from midas_es.ingestion.parsing.visit_dates import (
    EARLY_DAY_COST,
    MAX_EARLY_DAYS,
    MAX_LATE_DAYS,
    MAX_SWAPPED_COST,
)
from midas_es.schema.tables import LOSS_RESULTS
from midas_es.workspace.stored_visits import StoredVisit, is_rounded_id
from midas_es.workspace.visit_lists import VisitRow

_UNPLANNED_COST = 1000  # above the cost of any date near a planned one
_FINDING_RESULTS = (*LOSS_RESULTS, "clean")


@dataclass(frozen=True)
class IdentifiedRow:
    """A row with its customer's exact id and stored visits."""

    row: VisitRow
    customer_id: str
    visits: Sequence[StoredVisit]
    listed_visits: Sequence[StoredVisit]  # those with the row's planned date, or its crew and stop

    @property
    def planned_dates(self) -> list[datetime.date]:
        """The planned dates of `listed_visits`, or else the row's own, as on a list of desk checks."""
        stored_dates = [visit.planned_date for visit in self.listed_visits if visit.planned_date]
        return stored_dates or ([self.row.planned_date] if self.row.planned_date else [])


@dataclass(frozen=True)
class DatedRow(IdentifiedRow):
    """A row with the day of its visit."""

    date: datetime.date
    is_swapped: bool = False  # the cell had day and month the other way round


def _is_listed(row: VisitRow, visit: StoredVisit, source_path: str) -> bool:
    """Return whether `row` of the file `source_path` is the line of `visit` on its list."""
    if row.planned_dates and visit.planned_date:
        return visit.planned_date in row.planned_dates
    if row.stop is None or (visit.campaign_id is None and visit.source_path != source_path):
        return False
    stops = [(visit.crew, visit.stop), *((result.crew, result.stop) for result in visit.results)]
    return (row.crew, row.stop) in stops


def identify_row(row: VisitRow, similar_visits: Sequence[StoredVisit], source_path: str) -> IdentifiedRow:
    """Choose the customer of `row`, from the file `source_path`, among those of `similar_visits`.

    Raises:
        InputError: A spreadsheet changed the id, and it fits several customers or none.
    """
    listed_visits = [visit for visit in similar_visits if _is_listed(row, visit, source_path)]
    customer_ids = {visit.customer_id for visit in listed_visits or similar_visits}
    if row.customer_id in customer_ids or not (customer_ids or is_rounded_id(row.customer_id)):
        customer_ids = {row.customer_id}
    if len(customer_ids) != 1:
        raise InputError(
            Message(
                "record.altered-id",
                "{location}: a spreadsheet changed the id to `{value}`, and the customer cannot be "
                "told. Format the cell as text, and type the whole id.",
                location=row.location.describe_line(),
                value=row.customer_id,
            )
        )
    (customer_id,) = customer_ids
    return IdentifiedRow(
        row,
        customer_id,
        [visit for visit in similar_visits if visit.customer_id == customer_id],
        [visit for visit in listed_visits if visit.customer_id == customer_id],
    )


def _compute_delay_cost(planned_date: datetime.date | None, date: datetime.date) -> float:
    """Return how unlikely a visit is on `date`. Far from its `planned_date`, that is infinite."""
    if planned_date is None:
        return _UNPLANNED_COST
    delay_days = (date - planned_date).days
    is_plausible = -MAX_EARLY_DAYS <= delay_days <= MAX_LATE_DAYS
    return max(delay_days, -delay_days * EARLY_DAY_COST) if is_plausible else math.inf


def _compute_date_cost(row: IdentifiedRow, date: datetime.date | None, today: datetime.date) -> float:
    """Return how unlikely `date` is as the day of `row`. An impossible one costs infinity."""
    if date is None:
        return math.inf
    if any(result.date == date for visit in row.listed_visits or row.visits for result in visit.results):
        return 0
    if row.planned_dates:
        return min(_compute_delay_cost(planned_date, date) for planned_date in row.planned_dates)
    pending_costs = [
        _compute_delay_cost(visit.planned_date, date) for visit in row.visits if not visit.results
    ]
    return min([*pending_costs, _UNPLANNED_COST if date <= today else math.inf])


def _compute_order_costs(row: IdentifiedRow, today: datetime.date) -> dict[str, float]:
    return {order: _compute_date_cost(row, row.row.dates_by_order.get(order), today) for order in DATE_ORDERS}


def _list_cheapest_orders(costs: dict[str, float]) -> list[str]:
    return [order for order, cost in costs.items() if cost == min(costs.values()) < math.inf]


def detect_date_orders(rows: Sequence[IdentifiedRow], today: datetime.date) -> list[str]:
    """Return the date orders that put `rows` nearest to their planned dates. A mixed list has none."""
    row_costs = [_compute_order_costs(row, today) for row in rows]
    valid_costs = [costs for costs in row_costs if _list_cheapest_orders(costs)]
    return _list_cheapest_orders({order: sum(costs[order] for costs in valid_costs) for order in DATE_ORDERS})


def _find_default_date(row: IdentifiedRow) -> datetime.date:
    """Return the recorded or planned date of the only visit that `row`, which has no date, can be."""
    match row.listed_visits or row.visits:
        case [StoredVisit(results=[*_, result])]:
            return result.date
        case [StoredVisit(planned_date=datetime.date() as planned_date)]:
            return planned_date
        case [] if row.row.planned_date:
            return row.row.planned_date
    raise InputError(
        Message(
            "record.missing-date",
            "{location}: the result has no `date`. Write the day of the visit, as in 2025-10-08.",
            location=row.row.location.describe_line(),
        )
    )


def _create_date_error(row: IdentifiedRow, is_ambiguous: bool) -> InputError:
    location, value = row.row.location.describe_line(), str(row.row.date_text)[:MAX_QUOTED_LENGTH]
    if is_ambiguous:
        problem = Message(
            "record.ambiguous-date",
            "{location}: no planned visit shows which part of `{value}` is the day.",
            location=location,
            value=value,
        )
    elif not row.row.dates_by_order:
        problem = Message(
            "record.invalid-date", "{location}: `{value}` is not a date.", location=location, value=value
        )
    elif row.planned_dates:
        problem = Message(
            "record.date-far-from-plan",
            "{location}: `{value}` is over {early_days} days before or {late_days} days after the "
            "planned date, {planned_date}. If that is so, add --force.",
            location=location,
            value=value,
            early_days=MAX_EARLY_DAYS,
            late_days=MAX_LATE_DAYS,
            planned_date=max(row.planned_dates),
        )
    else:
        problem = Message(
            "record.future-date", "{location}: `{value}` is in the future.", location=location, value=value
        )
    return InputError(problem, Message("record.date-hint", "Write the day of the visit, as in 2025-10-08."))


def resolve_date(
    row: IdentifiedRow, date_orders: Sequence[str], today: datetime.date, *, force: bool = False
) -> DatedRow:
    """Date `row` by the `date_orders` of its list, or else by its own planned date.

    With `force`, a date up to `today` may be far from the planned one.

    Raises:
        InputError: The date is missing, invalid, ambiguous, after `today` or far from the planned one.
    """
    if row.row.date_text is None:
        return DatedRow(**vars(row), date=_find_default_date(row))
    costs = _compute_order_costs(row, today)
    orders = [order for order in date_orders if costs[order] < math.inf] or _list_cheapest_orders(costs)
    dates = {row.row.dates_by_order[order] for order in orders}
    if force and not dates:
        dates = {date for date in row.row.dates_by_order.values() if date <= today}
    if len(dates) == 1:
        return DatedRow(**vars(row), date=dates.pop())
    if not dates:
        # A spreadsheet in another locale stores a typed 08/10/2025 as 10 August.
        for date in set(row.row.dates_by_order.values()):
            with suppress(ValueError):
                swapped_date = date.replace(month=date.day, day=date.month)
                if _compute_date_cost(row, swapped_date, today) <= MAX_SWAPPED_COST:
                    return DatedRow(**vars(row), date=swapped_date, is_swapped=True)
    raise _create_date_error(row, is_ambiguous=bool(dates))


def _is_other_attempt(row: DatedRow, visit: StoredVisit, source_path: str) -> bool:
    """Return whether `row` and `visit` are a `no_access` and a later finding, from different files."""
    if not visit.results or visit.source_path == source_path:
        return False
    stored = visit.results[-1]
    (_, first_result), (_, last_result) = sorted([(row.date, row.row.result), (stored.date, stored.result)])
    return (
        all(result.date != row.date for result in visit.results)
        and first_result == "no_access"
        and last_result in _FINDING_RESULTS
    )


def _is_nearest_listed_visit(row: DatedRow, visit: StoredVisit) -> bool:
    """Return whether `row` is the line of `visit`. Crew and stop may recur in a later campaign."""
    costs = [_compute_delay_cost(listed_visit.planned_date, row.date) for listed_visit in row.listed_visits]
    return visit in row.listed_visits and _compute_delay_cost(visit.planned_date, row.date) == min(costs)


# From the strongest evidence to the weakest. Only a row of the visit's own list can change its date.
_MATCH_CRITERIA: tuple[Callable[[DatedRow, StoredVisit], bool], ...] = (
    lambda row, visit: any(result.date == row.date for result in visit.results[-1:]),
    lambda row, visit: any(result.date == row.date for result in visit.results),
    _is_nearest_listed_visit,
    lambda row, visit: not visit.results and _compute_delay_cost(visit.planned_date, row.date) < math.inf,
)


def match_visits(rows: Sequence[DatedRow], source_path: str) -> Iterator[tuple[DatedRow, StoredVisit | None]]:
    """Yield each of `rows`, from `source_path`, with its stored visit, or None. No visit is shared."""
    visits_by_index: dict[int, StoredVisit] = {}
    matched_ids: set[int] = set()
    for is_match in _MATCH_CRITERIA:
        for index, row in sorted(enumerate(rows), key=lambda item: item[1].date):
            candidates = [
                visit
                for visit in row.visits
                if visit.id not in matched_ids
                and is_match(row, visit)
                and not _is_other_attempt(row, visit, source_path)
            ]
            if candidates and index not in visits_by_index:
                visits_by_index[index] = min(
                    candidates,
                    key=lambda visit: (_compute_delay_cost(visit.planned_date, row.date), visit.is_replaced),
                )
                matched_ids.add(visits_by_index[index].id)
    return ((row, visits_by_index.get(index)) for index, row in enumerate(rows))
