"""Builds a campaign's visit list. Once filled in, the list is a file of inspections."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.campaigns.config import CampaignConfig
from midas_es.campaigns.eligibility import SUPPLY_COLUMNS
from midas_es.campaigns.routing import assign_routes, has_valid_coordinates
from midas_es.campaigns.selection import select_visits
from midas_es.common.arrays import DateArray
from midas_es.common.messages import Message, PluralMessage
from midas_es.results.displayed_columns import get_output_name
from midas_es.schema.addresses import select_address_columns

_INSPECTION_COLUMNS = ("customer_id", "crew", "stop", "date", "result", "note")
_SELECTION_COLUMNS = ("chosen_as", "priority")
_JUSTIFICATION_COLUMNS = ("kind", "score", "likelihood", "unbilled_kwh", "expected_kwh", "reason")
_DESK_CHECK_COLUMNS = ("score", "onset", "unbilled_kwh", "reason")


@dataclass(frozen=True)
class CampaignPlan:
    """A visit list, and what a report says about it."""

    visits: pd.DataFrame  # sorted by crew and stop, with the reasons for each, which crews must not see
    date: datetime.date
    exclusion_counts: Mapping[Message, int]  # suspects left out, by the label of the reason
    warnings: tuple[Message, ...]  # about assumptions
    expired_pending: tuple[str, ...]  # ids of the customers whose pending visit expired, in order of rank
    undecided_count: int  # undecided customers who are not in `visits`
    desk_checks: pd.DataFrame  # possible billing errors, which get no visit
    location_columns: tuple[str, ...]  # the columns of `visits` that come from the input

    @property
    def crew_visits(self) -> pd.DataFrame:
        """The columns of `visits` that are independent of the scores and of the random sample."""
        return self.visits[[*_INSPECTION_COLUMNS, *self.location_columns]]

    def build_crew_form(self) -> pd.DataFrame:
        """Return `crew_visits` with the empty columns that crews fill in, and `planned_date`."""
        form = self.crew_visits.copy()
        for column_index, name in enumerate(("reading_found", "recovered_kwh"), len(_INSPECTION_COLUMNS)):
            form.insert(column_index, name, np.nan)
        # A spreadsheet leaves ISO 8601's basic format alone, so it shows the order of a localized `date`.
        return form.assign(planned_date=form["date"].dt.strftime("%Y%m%d"))


def _iter_assumption_warnings(visits: pd.DataFrame) -> Iterator[Message]:
    suspects = visits[visits["chosen_as"] == "suspect"]
    if suspects["probability"].isna().any():
        yield Message(
            "campaign-plan.unfitted-points",
            "The points are not fitted to your inspections, so no likelihood is given, and the order and "
            "any --cost limit are only a rough guide. `midas-es mine` fits them.",
        )
    if suspects["expected_kwh"].isna().any():
        yield Message(
            "campaign-plan.no-energy-known",
            "No suspect's energy at stake is known, so they go by score, and none is left out for its cost.",
        )
    elif unknown_count := suspects["unbilled_kwh"].isna().sum():
        yield PluralMessage(
            "campaign-plan.median-energy",
            "The energy at stake of {count:,} suspect is unknown, and is taken as the others' median.",
            "The energy at stake of {count:,} suspects is unknown, and is taken as the others' median.",
            count=unknown_count,
        )
    if unmapped_count := (~has_valid_coordinates(visits)).sum():
        yield PluralMessage(
            "campaign-plan.no-coordinates",
            "{count:,} visit has no usable coordinates, and goes by zone.",
            "{count:,} visits have no usable coordinates, and go by zone.",
            count=unmapped_count,
        )
    if undated_count := visits["has_undated_visit"].sum():
        yield PluralMessage(
            "campaign-plan.undated-visit",
            "{count:,} customer has an earlier visit without a date, which is not taken as recent.",
            "{count:,} customers have an earlier visit without a date, which is not taken as recent.",
            count=undated_count,
        )


def _schedule_stops(stops: pd.Series[int], date: datetime.date, per_day: int | None) -> DateArray:
    """Return the day of each of a crew's `stops`: `date`, or with `per_day`, Monday to Friday from it on."""
    if per_day is None:
        return np.full(len(stops), np.datetime64(date, "s"))
    day_offsets = (stops.to_numpy(np.int64) - 1) // per_day
    return np.asarray(np.busday_offset(date, day_offsets, roll="forward"), "M8[s]")


def _list_location_columns(rows: pd.DataFrame, show_columns: Sequence[str]) -> list[str]:
    """Return the input columns that say who and where each of `rows` is, except the empty ones."""
    names = [
        "zone",
        *map(get_output_name, show_columns),
        *select_address_columns(rows.columns),
        *SUPPLY_COLUMNS,
    ]
    return [name for name in dict.fromkeys(names) if rows[name].notna().any()]


def _build_desk_checks(rows: pd.DataFrame, date: datetime.date, show_columns: Sequence[str]) -> pd.DataFrame:
    """Return `rows` as a list to fill in. A `pending` result would keep the crews away, so it is blank."""
    blank_texts = pd.Series(index=rows.index, dtype="str")
    form = rows[["customer_id"]].assign(
        date=pd.Timestamp(date), result=blank_texts, note=blank_texts, recovered_kwh=np.nan
    )
    form = form.join(rows[[*_list_location_columns(rows, show_columns), *_DESK_CHECK_COLUMNS]])
    return form.assign(planned_date=f"{date:%Y%m%d}")


def plan_campaign(
    results: pd.DataFrame,
    candidates: pd.DataFrame,
    config: CampaignConfig,
    date: datetime.date,
    show_columns: Sequence[str] = (),
) -> CampaignPlan:
    """Select visits from `date` on among `candidates` by their `results`, and assign them to crews.

    The lists include the `show_columns` of `results`.
    """
    selection = select_visits(results, candidates, config)
    rows = assign_routes(selection.selected_visits, config.crews)
    rows = rows.assign(
        date=_schedule_stops(rows["stop"], date, config.per_day),
        result="pending",
        note=pd.Series(dtype="str"),
    )
    location_columns = _list_location_columns(rows, show_columns)
    visits = rows[[*_INSPECTION_COLUMNS, *_SELECTION_COLUMNS, *location_columns, *_JUSTIFICATION_COLUMNS]]
    # A likelihood from an assumed base rate orders the suspects, but is too high to be reported.
    is_calibrated = rows["probability"].notna()
    visits = visits.assign(
        likelihood=visits["likelihood"].where(is_calibrated),
        expected_kwh=visits["expected_kwh"].where(is_calibrated),
    )
    customer_ids = results["customer_id"]
    expired_ids = customer_ids[customer_ids.isin(candidates["customer_id"][candidates["pending_expired"]])]
    undecided_count = int(
        (~customer_ids[results["verdict"] == "undecided"].isin(visits["customer_id"])).sum()
    )
    return CampaignPlan(
        visits,
        date,
        selection.exclusion_counts,
        tuple(_iter_assumption_warnings(rows)),
        tuple(expired_ids),
        undecided_count,
        _build_desk_checks(selection.desk_checks, date, show_columns),
        tuple(location_columns),
    )
