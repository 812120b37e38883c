"""Candidate features made from the events and from the user's own dated tables."""

from collections.abc import Iterator
from dataclasses import replace

from midas_es.common.formatting import format_identifier
from midas_es.common.messages import Message
from midas_es.engine.language.unparser import unparse_string
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.column_profile import ColumnProfile
from midas_es.miners.rules.features.families import (
    WINDOWS_BY_SUFFIX,
    build_count_wording,
    build_elapsed_wording,
    build_recency_wording,
    describe_window,
    generate_aggregate_features,
    generate_before_after_features,
)
from midas_es.miners.rules.features.wording import DERIVED, FeatureSpec, Topic, Wording, escape_user_text
from midas_es.schema.events import EVENT_LABELS

_MAX_VALUE_COUNT = 12  # most frequent values of a text column that get their own features
_SUFFIXES = ("", "_last_year")
_REDUNDANT_EVENT_COLUMNS = ("date", "hour", "code")
_LONE_OUTAGE = Message("feature.lone-outage", "power outage that no neighbour shared")


def _generate_occurrence_features(
    name: str, rows: str, event: Message, topic: Topic
) -> Iterator[FeatureSpec]:
    """Yield the frequency and recency of `rows`, such as `events where ...`, and the use around the last.

    `event` is the singular noun phrase for one row. Days are counted, because a log may repeat one event.
    """
    days = Message("feature.days-with-event", "days with any {event}", event=event)
    for suffix in _SUFFIXES:
        wording = build_count_wording(describe_window(days, suffix), topic, f"{name}_days{suffix}")
        yield FeatureSpec(
            f"{name}_days{suffix}", f"distinct(date of {rows}{WINDOWS_BY_SUFFIX[suffix]})", wording
        )
    last_day = f"latest(date of {rows})"
    yield FeatureSpec(
        f"months_since_{name}", f"months since {last_day}", build_recency_wording(event, topic, name)
    )
    yield from generate_before_after_features(name, event, last_day)


def _generate_event_features(name: str, profile: ColumnProfile) -> Iterator[FeatureSpec]:
    if name == "shared_outage":
        yield from _generate_occurrence_features(
            "lone_outage", "events where not shared_outage", _LONE_OUTAGE, Topic.METER
        )
        return
    for category in map(str, profile.get_most_common_values(len(EVENT_LABELS))):
        rows = f"events where event = {unparse_string(category)}"
        yield from _generate_occurrence_features(category, rows, EVENT_LABELS[category], Topic.METER)


def _generate_column_features(
    table: str, name: str, data_type: DataType, profile: ColumnProfile
) -> Iterator[FeatureSpec]:
    topic, slug = Topic.METER if table == "events" else Topic.BILLING, f"{table}_{name}"
    entry = Message("feature.table-entry", "entry in {table}", table=format_identifier(table).strip())
    column = format_identifier(name).strip()
    label = Message(
        "feature.table-column", "{column} in {table}", column=column, table=format_identifier(table).strip()
    )
    latest = Message("feature.latest-table-value", "latest {column}", column=label)
    match data_type:
        case DataType.DATE if name == "date":
            yield from _generate_occurrence_features(f"{table}_entry", table, entry, topic)
        case DataType.DATE:
            wording = build_elapsed_wording(latest, topic, slug)
            yield FeatureSpec(
                f"months_since_{slug}", f"months since latest({name} of {table})", wording, DERIVED
            )
        case DataType.YES_NO:
            event = Message("feature.flagged-entry", "{entry} marked as {column}", entry=entry, column=column)
            yield from _generate_occurrence_features(slug, f"{table} where {name}", event, topic)
        case DataType.NUMBER:
            wording = Wording(label, topic)
            yield FeatureSpec(f"last_{slug}", f"latest({name} of {table})", replace(wording, label=latest))
            yield from generate_aggregate_features(slug, f"{name} of {table}", wording, _SUFFIXES, DERIVED)
        case DataType.TEXT:
            for value in map(str, profile.get_most_common_values(_MAX_VALUE_COUNT)):
                event = Message(
                    "feature.coded-entry",
                    "{entry} with {column} {code}",
                    entry=entry,
                    column=column,
                    code=escape_user_text(value),
                )
                rows = f"{table} where {name} = {unparse_string(value)}"
                yield from _generate_occurrence_features(f"{slug}_{value}", rows, event, topic)


def generate_dated_column_features(
    table: str, name: str, data_type: DataType, profile: ColumnProfile
) -> Iterator[FeatureSpec]:
    """Yield the features of the column `name` of the dated `table`, of `data_type`, with `profile`."""
    if table == "events" and name in ("event", "shared_outage"):
        yield from _generate_event_features(name, profile)
    elif table == "events" and name in _REDUNDANT_EVENT_COLUMNS:
        return
    elif data_type == DataType.DATE or not profile.is_identifier(name):
        yield from _generate_column_features(table, name, data_type, profile)
