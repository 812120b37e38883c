"""Stores the results of visit lists: all of them, or none."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from sqlite3 import Connection

from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.results.recording import CANCELLED_RESULT, RecordedRow, RowLocation, RowOutcome, VisitResult
from midas_es.schema.tables import LOSS_RESULTS
from midas_es.workspace.matching import (
    DatedRow,
    IdentifiedRow,
    detect_date_orders,
    identify_row,
    match_visits,
    resolve_date,
)
from midas_es.workspace.stored_visits import (
    StoredVisit,
    append_result,
    find_similar_visits,
    find_stop_customers,
    insert_repeat_visit,
    insert_unplanned_visit,
    is_desk_check,
)
from midas_es.workspace.visit_lists import VisitList, VisitRow

_MAX_LISTED_ERRORS = 10
_MAX_DUPLICATE_LOSS_DAYS = 180  # between two losses of a customer that may be the same one


class InvalidRowsError(InputError):
    """The `errors` in the rows of visit lists, of which nothing was stored."""

    def __init__(self, errors: Sequence[Message]) -> None:
        self.errors = tuple(errors)
        lines = [*errors[:_MAX_LISTED_ERRORS], *["..."] * (len(errors) > _MAX_LISTED_ERRORS)]
        super().__init__(
            PluralMessage(
                "record.invalid-rows",
                "{errors}\nNothing was recorded. Correct that error, and run the command again.",
                "{errors}\nNothing was recorded. Correct the {count:,} errors, and run the command again.",
                count=len(errors),
                errors="\n".join(map(str, lines)),
            )
        )


def _build_result(dated_row: DatedRow) -> VisitResult:
    row = dated_row.row
    recovered_kwh = row.recovered_kwh if row.result in LOSS_RESULTS else None
    return VisitResult(
        dated_row.date, row.result, row.note, recovered_kwh, row.reading_found, row.crew, row.stop
    )


def _fill_blank_fields(result: VisitResult, earlier: VisitResult) -> VisitResult:
    """Fill the blanks of `result` from `earlier`, except the note and energy of a reversed finding."""
    is_same_finding = result.result == earlier.result or {result.result, earlier.result} <= set(LOSS_RESULTS)
    names = ["crew", "stop", "reading_found", *(("note", "recovered_kwh") if is_same_finding else ())]
    return replace(
        result, **{name: getattr(earlier, name) for name in names if getattr(result, name) is None}
    )


def _iter_row_warnings(row: VisitRow) -> Iterator[Message]:
    if row.result == "pending" and (row.note or row.recovered_kwh or row.reading_found):
        yield Message(
            "record.details-without-result",
            "{location}: {customer_id} has a note or a figure but no result, so the row was not "
            "recorded. Fill in `result`.",
            location=row.location.describe_line(),
            customer_id=row.customer_id,
        )
    elif row.recovered_kwh and row.result not in LOSS_RESULTS:
        yield Message(
            "record.energy-without-loss",
            "{location}: {customer_id} is `{result}`, so its {kwh:,.0f} kWh recovered were not recorded. "
            "Correct the result, or clear the energy.",
            location=row.location.describe_line(),
            customer_id=row.customer_id,
            result=row.result,
            kwh=row.recovered_kwh,
        )


@dataclass
class _Recorder:
    """The state of one transaction."""

    connection: Connection
    today: datetime.date
    force: bool
    recorded_rows: list[RecordedRow] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    errors: list[Message] = field(default_factory=list)
    locations_by_visit_id: dict[int, RowLocation] = field(
        default_factory=dict
    )  # of the results stored so far

    def record_list(self, visit_list: VisitList) -> None:
        """Store the results of `visit_list`, and collect the outcome of each row."""
        self.errors += visit_list.errors
        self.warnings += visit_list.warnings
        first_index = len(self.recorded_rows)
        identified_rows = self._identify_rows(visit_list)
        dated_rows = self._drop_repeated_rows(self._resolve_dates(identified_rows))
        customer_ids = {row.customer_id for row in identified_rows}
        for row, visit in match_visits(dated_rows, visit_list.source_path):
            if visit is None and not row.listed_visits and not self.force:
                self._validate_stop_customer(row, customer_ids)
            self.recorded_rows.append(self._record_row(row, visit, visit_list.source_path))
        self.recorded_rows[first_index:] = sorted(
            self.recorded_rows[first_index:], key=lambda row: row.location.line
        )

    def _identify_rows(self, visit_list: VisitList) -> list[IdentifiedRow]:
        identified_rows = []
        for row in visit_list.rows:
            self.warnings += _iter_row_warnings(row)
            if row.result == "pending":
                self.recorded_rows.append(RecordedRow(row.location, row.customer_id, RowOutcome.PENDING))
            try:
                similar_visits = find_similar_visits(self.connection, row)
                identified_rows.append(identify_row(row, similar_visits, visit_list.source_path))
            except InputError as error:
                self.errors += [error.message] * (row.result != "pending")
        return identified_rows

    def _resolve_dates(self, rows: Sequence[IdentifiedRow]) -> Iterator[DatedRow]:
        """Yield the `rows` that have a result. The dates of the pending ones help to show the date order."""
        date_orders = detect_date_orders(rows, self.today)
        for row in (row for row in rows if row.row.result != "pending"):
            try:
                dated_row = resolve_date(row, date_orders, self.today, force=self.force)
            except InputError as error:
                self.errors.append(error.message)
                continue
            if dated_row.is_swapped:
                self.warnings.append(
                    Message(
                        "record.swapped-date",
                        "{location}: {value} is far from the planned date, so it was read as {date}, "
                        "with day and month swapped.",
                        location=row.row.location.describe_line(),
                        value=row.row.date_text,
                        date=dated_row.date,
                    )
                )
            yield dated_row

    def _drop_repeated_rows(self, rows: Iterator[DatedRow]) -> list[DatedRow]:
        """Keep one of the `rows` of each customer and day. Two that disagree are an error."""
        rows_by_key: dict[tuple[str, datetime.date], DatedRow] = {}
        for row in rows:
            if (first_row := rows_by_key.setdefault((row.customer_id, row.date), row)) is row:
                continue
            self.recorded_rows.append(RecordedRow(row.row.location, row.customer_id, RowOutcome.UNCHANGED))
            if _build_result(row) != _build_result(first_row):
                self.errors.append(
                    Message(
                        "record.conflicting-rows",
                        "{location}: line {other_line} has a different entry for {customer_id} on {date}. "
                        "Keep one of the two.",
                        location=row.row.location.describe_line(),
                        other_line=first_row.row.location.line,
                        customer_id=row.customer_id,
                        date=row.date,
                    )
                )
        return list(rows_by_key.values())

    def _validate_stop_customer(self, row: DatedRow, customer_ids: set[str]) -> None:
        """Collect an error if `row` takes the stop of a customer who is not in its list's `customer_ids`."""
        expected_ids = find_stop_customers(self.connection, row.row)
        if expected_ids and expected_ids.isdisjoint(customer_ids) and row.row.result != CANCELLED_RESULT:
            self.errors.append(
                Message(
                    "record.unexpected-customer",
                    "{location}: stop {stop} of crew {crew} was planned for {expected_ids}, not for "
                    "{customer_id}. Correct `customer_id`, or add --force if the crew did visit "
                    "{customer_id}.",
                    location=row.row.location.describe_line(),
                    stop=row.row.stop,
                    crew=row.row.crew,
                    expected_ids=sorted(expected_ids),
                    customer_id=row.customer_id,
                )
            )

    def _validate_correction(self, row: DatedRow, visit: StoredVisit) -> None:
        """Collect an error if `row` contradicts what another list of this transaction stored for `visit`."""
        other_location = self.locations_by_visit_id.get(visit.id)
        if other_location and (other_result := visit.results[-1].result) != row.row.result:
            self.errors.append(
                Message(
                    "record.conflicting-lists",
                    "{location}: {customer_id} is `{result}`, but `{other_result}` in {other_location}. "
                    "Correct one of the two, or record the right list afterwards, by itself.",
                    location=row.row.location.describe_line(),
                    customer_id=row.customer_id,
                    result=row.row.result,
                    other_result=other_result,
                    other_location=other_location.describe_line(),
                )
            )

    def _warn_about_duplicate_loss(self, row: DatedRow) -> None:
        """Collect a warning if the customer of `row`, a new loss, has another one near its date."""
        loss_dates = [
            result.date
            for visit in find_similar_visits(self.connection, row.row)
            for result in visit.results[-1:]
            if visit.customer_id == row.customer_id
            and result.result in LOSS_RESULTS
            and abs((result.date - row.date).days) <= _MAX_DUPLICATE_LOSS_DAYS
        ]
        if loss_dates:
            self.warnings.append(
                Message(
                    "record.duplicate-loss",
                    "{location}: {customer_id} also has a loss on {other_date}, and both now count. If they "
                    "are the same loss, record one of the two days with the result `cancelled`.",
                    location=row.row.location.describe_line(),
                    customer_id=row.customer_id,
                    other_date=max(loss_dates),
                )
            )

    def _record_row(self, row: DatedRow, visit: StoredVisit | None, source_path: str) -> RecordedRow:
        result = _build_result(row)
        previous = visit.results[-1] if visit and visit.results else None
        if visit is None:
            outcome, visit_id = self._insert_visit(row)
        else:
            outcome, visit_id = self._classify_result(result, visit, source_path), visit.id
        if previous:
            result = _fill_blank_fields(result, previous)
        elif result.result in LOSS_RESULTS:
            self._warn_about_duplicate_loss(row)
        if visit and outcome is RowOutcome.CORRECTED:
            self._validate_correction(row, visit)
        if visit_id is not None and outcome not in (RowOutcome.UNCHANGED, RowOutcome.OUTDATED):
            append_result(self.connection, visit_id, result, source_path)
            self.locations_by_visit_id[visit_id] = row.row.location
        return RecordedRow(row.row.location, row.customer_id, outcome, result, previous)

    def _insert_visit(self, row: DatedRow) -> tuple[RowOutcome, int | None]:
        if row.row.result == CANCELLED_RESULT:
            return RowOutcome.UNCHANGED, None
        if planned_visits := [visit for visit in row.listed_visits if visit.campaign_id]:
            return RowOutcome.NEW, insert_repeat_visit(self.connection, planned_visits[-1])
        is_expected = is_desk_check(self.connection, row.customer_id, row.row)
        outcome = RowOutcome.NEW if is_expected else RowOutcome.UNPLANNED
        return outcome, insert_unplanned_visit(self.connection, row.customer_id, row.row)

    def _classify_result(self, result: VisitResult, visit: StoredVisit, source_path: str) -> RowOutcome:
        """Compare `result` with those of `visit`. Only the file that made a correction can undo it."""
        if not visit.results:
            return RowOutcome.NEW
        *was_superseded, is_current = (
            _fill_blank_fields(result, stored) == stored for stored in visit.results
        )
        if is_current:
            return RowOutcome.UNCHANGED
        is_outdated = any(was_superseded) and source_path != visit.source_path and not self.force
        return RowOutcome.OUTDATED if is_outdated else RowOutcome.CORRECTED


def record_visit_lists(
    connection: Connection, visit_lists: Sequence[VisitList], today: datetime.date, *, force: bool = False
) -> tuple[list[RecordedRow], list[Message]]:
    """Store the results of `visit_lists`, in order. Return the outcome of each row, and the warnings.

    With `force`, a row that repeats a result which was later corrected replaces the correction, a date
    may be far from the planned one, and a stop may have another customer than planned.

    Raises:
        InvalidRowsError: Some rows are invalid, or dated after `today`. The caller must roll back.
    """
    recorder = _Recorder(connection, today, force)
    for visit_list in visit_lists:
        recorder.record_list(visit_list)
    if recorder.errors:
        raise InvalidRowsError(recorder.errors)
    return recorder.recorded_rows, recorder.warnings
