"""The schemas of the input tables, shared by the reader, the grammar and the rule checker."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType, Symbol
from midas_es.schema.events import EVENT_COLUMNS

INSPECTION_RESULTS = ("ntl", "fraud", "fault", "clean", "no_access", "pending")
LOSS_RESULTS = ("ntl", "fraud", "fault")
SERVICES = ("electricity", "gas", "water")
TIME_OF_USE_ZONES = ("cheap", "normal", "peak")
ENERGY_DECIMALS = 6  # Computed energy is rounded to remove floating-point error.

BILL_COLUMNS = {
    "period_start": Symbol(DataType.DATE, Message("column.period-start", "First day that the bill covers.")),
    "period_end": Symbol(
        DataType.DATE, Message("column.period-end", "Last day that the bill covers: the bill's date.")
    ),
    "period_months": Symbol(
        DataType.NUMBER,
        Message("column.period-months", "Length of the period, as the file gives it."),
        "months",
    ),
    "kwh": Symbol(DataType.NUMBER, Message("column.kwh", "Energy billed."), "kWh"),
    "kwh_read": Symbol(DataType.NUMBER, Message("column.kwh-read", "Energy read from the meter."), "kWh"),
    "kwh_cheap": Symbol(
        DataType.NUMBER, Message("column.kwh-cheap", "Energy in the cheap time zone."), "kWh"
    ),
    "kwh_normal": Symbol(
        DataType.NUMBER, Message("column.kwh-normal", "Energy in the normal time zone."), "kWh"
    ),
    "kwh_peak": Symbol(DataType.NUMBER, Message("column.kwh-peak", "Energy in the peak time zone."), "kWh"),
    "kvarh": Symbol(DataType.NUMBER, Message("column.kvarh", "Reactive energy."), "kvarh"),
    "max_kw": Symbol(DataType.NUMBER, Message("column.max-kw", "Highest demand in the period."), "kW"),
    "estimated": Symbol(
        DataType.YES_NO, Message("column.estimated", "The bill rests on an estimate, not on a reading.")
    ),
    "index_start": Symbol(
        DataType.NUMBER, Message("column.index-start", "What the meter showed at the start of the period.")
    ),
    "index_end": Symbol(
        DataType.NUMBER, Message("column.index-end", "What the meter showed at the end of the period.")
    ),
    "multiplier": Symbol(
        DataType.NUMBER, Message("column.multiplier", "kWh for each step of the meter's index.")
    ),
    "meter_id": Symbol(DataType.TEXT, Message("column.meter-id", "The meter's serial number.")),
    "service": Symbol(DataType.TEXT, Message("column.service", "What is billed.")),
    "bill_status": Symbol(
        DataType.TEXT, Message("column.bill-status", "The bill's status. Cancelled bills are set aside.")
    ),
    "index_advance": Symbol(
        DataType.NUMBER,
        Message("column.index-advance", "How far the index moved, allowing for a dial that wrapped."),
    ),
    "days": Symbol(
        DataType.NUMBER,
        Message("column.days", "Days with data, in a month summed from daily or hourly readings."),
        "days",
    ),
    "period_days": Symbol(
        DataType.NUMBER,
        Message("column.period-days", "Length of the period in days, as the file gives it."),
        "days",
    ),
    "issue_date": Symbol(DataType.DATE, Message("column.issue-date", "When the bill was issued.")),
    "register": Symbol(
        DataType.TEXT, Message("column.register", "Which of the meter's dials the row is for.")
    ),
    "reading_skipped": Symbol(
        DataType.YES_NO,
        Message(
            "column.reading-skipped",
            "No reading was due, or most of the region had none. The bill counts as estimated.",
        ),
    ),
    "region_anomaly": Symbol(
        DataType.TEXT,
        Message("column.region-anomaly", "What the bill shares with most of the region's."),
        allowed_values=("low_peak", "rounded"),
    ),
    "prepaid_kwh": Symbol(
        DataType.NUMBER,
        Message("column.prepaid-kwh", "On a prepaid supply, the purchase of the bill's last day."),
        "kWh",
    ),
}

CUSTOMER_COLUMNS = {
    "customer_id": Symbol(
        DataType.TEXT, Message("column.customer-id", "The customer's or supply point's code.")
    ),
    "contracted_kw": Symbol(DataType.NUMBER, Message("column.contracted-kw", "Contracted power."), "kW"),
    "tariff": Symbol(DataType.TEXT, Message("column.tariff", "The tariff.")),
    "activity": Symbol(DataType.TEXT, Message("column.activity", "The trade, or the use of the premises.")),
    "zone": Symbol(DataType.TEXT, Message("column.zone", "The area.")),
    "phases": Symbol(
        DataType.NUMBER, Message("column.phases", "1 for a single-phase supply, 3 for a three-phase one.")
    ),
    "solar": Symbol(DataType.YES_NO, Message("column.solar", "The customer has solar panels.")),
    "net_metering": Symbol(
        DataType.YES_NO,
        Message("column.net-metering", "The bills are net of the energy that the customer exports."),
    ),
    "contract_start": Symbol(DataType.DATE, Message("column.contract-start", "When the contract began.")),
    "contract_end": Symbol(DataType.DATE, Message("column.contract-end", "When the contract ended.")),
    "holder_id": Symbol(
        DataType.TEXT,
        Message("column.holder-id", "The contract holder's code, the same at all of the holder's supplies."),
    ),
    "holder_since": Symbol(
        DataType.DATE, Message("column.holder-since", "When the present holder took over.")
    ),
    "transformer_id": Symbol(
        DataType.TEXT, Message("column.transformer-id", "The transformer that feeds the supply.")
    ),
    "latitude": Symbol(DataType.NUMBER, Message("column.latitude", "Latitude of the premises."), "degrees"),
    "longitude": Symbol(
        DataType.NUMBER, Message("column.longitude", "Longitude of the premises."), "degrees"
    ),
    "as_of": Symbol(
        DataType.DATE,
        Message("column.as-of", "The day on which the customer is judged. Only earlier records count."),
    ),
}

# Rule files could declare these before they were standard, so a declaration decides their type.
REDECLARABLE_COLUMN_NAMES = frozenset({"holder_id"})

INSPECTION_COLUMNS = {
    "date": Symbol(DataType.DATE, Message("column.date", "The day of the visit or note.")),
    "result": Symbol(
        DataType.TEXT, Message("column.result", "What the visit found."), allowed_values=INSPECTION_RESULTS
    ),
    "note": Symbol(DataType.TEXT, Message("column.note", "What the inspector or meter reader wrote.")),
    "recovered_kwh": Symbol(
        DataType.NUMBER, Message("column.recovered-kwh", "Energy billed back after the visit."), "kWh"
    ),
}

# Inspection columns that a file of bills or customers may contain, with their names in `inspections`.
EMBEDDED_INSPECTION_COLUMN_NAMES = {
    "inspection_date": "date",
    "inspection_result": "result",
    "note": "note",
    "recovered_kwh": "recovered_kwh",
}

# Input columns that the reader merges into other columns.
_AUXILIARY_COLUMNS = {
    "year": Symbol(DataType.NUMBER),
    "month": Symbol(DataType.TEXT),
    "hour": Symbol(DataType.TEXT),
    "cancelled": Symbol(DataType.YES_NO),
    "kw": Symbol(DataType.NUMBER, unit="kW"),  # Mean power over an interval.
    "kwh_export": Symbol(DataType.NUMBER, unit="kWh"),
    "kw_export": Symbol(DataType.NUMBER, unit="kW"),
    "unit": Symbol(DataType.TEXT),
    "bill_type": Symbol(DataType.TEXT),
    "revision": Symbol(
        DataType.TEXT
    ),  # Of the rows for one period, the last in text order replaces the rest.
}
# A bill needs at least one of these.
ENERGY_COLUMN_NAMES = (
    "kwh",
    "kwh_read",
    *(f"kwh_{zone}" for zone in TIME_OF_USE_ZONES),
    "index_end",
)
# Columns that cleaning adds. They are never read from a file.
COMPUTED_COLUMN_NAMES = (
    "customer",
    "chain",
    "days",
    "index_advance",
    "reading_skipped",
    "region_anomaly",
    "prepaid_kwh",
)
_EMBEDDED_INSPECTION_COLUMNS = {
    name: INSPECTION_COLUMNS[inspection_name]
    for name, inspection_name in EMBEDDED_INSPECTION_COLUMN_NAMES.items()
}

# In parsed batches and in a `Dataset`, the key column of every table has this name.
DATASET_KEY_COLUMN = "customer_id"

# Values for the rows of a file that lacks a column which another file of the same table has.
ABSENT_COLUMN_DEFAULTS: Mapping[str, object] = {"estimated": False}

_NO_CUSTOMER_ID_REASON = Message("rejection.no-customer-id", "no customer id")
_NO_CUSTOMER_ID_HINT = Message(
    "import.customer-id-hint", "Every row needs its customer's id: if the cells are merged, fill them in."
)
_SUPERSEDED_BILL_REASON = Message("rejection.superseded-bill", "another bill for the same period")


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """The declaration of one table.

    Attributes:
        name: The table's name in rule files and in `TABLE_SCHEMAS`.
        key_column: The column that identifies the customer or transformer of a row.
        time_column: The column that dates a row, or None if rows are undated.
        resolution: "period" if a row holds the energy of a period, "day" for an event, None if undated.
        columns: The standard columns after cleaning.
        is_windowed: Whether rules can aggregate over the table by a reserved name.
        is_dated_table: Whether the table is one of `Dataset.dated_tables`, read from a file of its own. A row
            then needs a date, and may name its meter instead of its customer.
        accepts_declarations: Whether `column x: text in TABLE` may name the table.
        qualifiers: The words that may precede the table's name in a rule.
        input_columns: The columns that the reader matches headers to. Empty for a derived table.
        content_columns: Input columns of which a file needs at least one, besides the key and the date.
        column_aliases: Entries of synonyms.toml whose headers denote a differently named column here.
        map_section: The section of a column map that applies to the table, besides `[columns]`.
        report_name: The table's name in the import report.
        missing_key_reason: The rejection reason for a row with an empty `key_column`.
        missing_key_hint: The instruction for a file in which most rows have an empty `key_column`.
        superseded_reason: The rejection reason for a row that another row of its period replaces.
    """

    name: str
    key_column: str
    time_column: str | None
    resolution: Literal["period", "day"] | None
    columns: Mapping[str, Symbol]
    is_windowed: bool
    accepts_declarations: bool
    is_dated_table: bool = False
    qualifiers: tuple[str, ...] = ()
    input_columns: Mapping[str, Symbol] = field(default_factory=dict)
    content_columns: tuple[str, ...] = ()
    column_aliases: Mapping[str, str] = field(default_factory=dict)
    map_section: str = ""
    report_name: str = ""
    missing_key_reason: Message = _NO_CUSTOMER_ID_REASON
    missing_key_hint: Message = _NO_CUSTOMER_ID_HINT
    superseded_reason: Message = _SUPERSEDED_BILL_REASON

    @property
    def has_periods(self) -> bool:
        """Whether rows hold the energy of a period, so that a file may also have a column per period."""
        return self.resolution == "period"


_BILL_INPUT_COLUMNS = (
    {name: symbol for name, symbol in BILL_COLUMNS.items() if name not in COMPUTED_COLUMN_NAMES}
    | _AUXILIARY_COLUMNS
    | CUSTOMER_COLUMNS
    | _EMBEDDED_INSPECTION_COLUMNS
)

_DATED_INPUT_COLUMNS = {
    "customer_id": CUSTOMER_COLUMNS["customer_id"],
    "meter_id": BILL_COLUMNS["meter_id"],
    "date": EVENT_COLUMNS["date"],
}


@cache
def _build_dated_schema(name: str) -> TableSchema:
    return TableSchema(
        name=name,
        key_column="customer_id",
        time_column="date",
        resolution="day",
        columns={},
        is_windowed=False,
        accepts_declarations=False,
        is_dated_table=True,
        input_columns=_DATED_INPUT_COLUMNS,
        column_aliases={"row_timestamp": "date"},
        map_section=f"tables.{name}",
        report_name=name,
    )


METER_ASSIGNMENT_TABLE = "meter assignments"  # Not an identifier, so no table of the user's has this name.

_SCHEMAS = (
    TableSchema(
        name="bills",
        key_column="customer_id",
        time_column="period_end",
        resolution="period",
        columns=BILL_COLUMNS,
        is_windowed=True,
        accepts_declarations=True,
        qualifiers=SERVICES,
        input_columns=_BILL_INPUT_COLUMNS,
        content_columns=ENERGY_COLUMN_NAMES,
        map_section="bills",
        report_name="bills",
    ),
    TableSchema(
        name="customers",
        key_column="customer_id",
        time_column=None,
        resolution=None,
        columns=CUSTOMER_COLUMNS,
        is_windowed=False,
        accepts_declarations=True,
        input_columns=CUSTOMER_COLUMNS | _EMBEDDED_INSPECTION_COLUMNS,
        map_section="customers",
        report_name="customers",
    ),
    TableSchema(
        name="inspections",
        key_column="customer_id",
        time_column="date",
        resolution="day",
        columns=INSPECTION_COLUMNS,
        is_windowed=True,
        accepts_declarations=True,
        input_columns={"customer_id": CUSTOMER_COLUMNS["customer_id"]} | INSPECTION_COLUMNS,
        content_columns=("result", "note"),
        column_aliases={**EMBEDDED_INSPECTION_COLUMN_NAMES, "text": "note"},
        map_section="inspections",
        report_name="inspections",
    ),
    # Derived from the inspections, so it has no input columns.
    TableSchema(
        name="notes",
        key_column="customer_id",
        time_column="date",
        resolution="day",
        columns=INSPECTION_COLUMNS,
        is_windowed=True,
        accepts_declarations=False,
    ),
    # Transformer readings may take any form that bills may, so they share the bills' headers.
    TableSchema(
        name="transformers",
        key_column="transformer_id",
        time_column="period_end",
        resolution="period",
        columns={"transformer_id": CUSTOMER_COLUMNS["transformer_id"]} | BILL_COLUMNS,
        is_windowed=False,
        accepts_declarations=False,
        input_columns={name: symbol for name, symbol in _BILL_INPUT_COLUMNS.items() if name != "customer_id"},
        content_columns=ENERGY_COLUMN_NAMES,
        map_section="bills",
        report_name="transformer readings",
        missing_key_reason=Message("rejection.no-transformer-id", "no transformer id"),
        missing_key_hint=Message(
            "import.transformer-id-hint",
            "Every row needs its transformer's id: if the cells are merged, fill them in.",
        ),
        superseded_reason=Message("rejection.superseded-reading", "another reading for the same period"),
    ),
    replace(
        _build_dated_schema("events"),
        columns=EVENT_COLUMNS,
        input_columns=_DATED_INPUT_COLUMNS
        | dict.fromkeys(("hour", "event", "code", "standard", "event_group"), Symbol(DataType.TEXT)),
        content_columns=("event", "code"),
        column_aliases={"row_timestamp": "date", "event_date": "date", "event_code": "code"},
        map_section="events",
    ),
    # The file of customers, read again for the meter of each.
    TableSchema(
        name=METER_ASSIGNMENT_TABLE,
        key_column="customer_id",
        time_column=None,
        resolution=None,
        columns={},
        is_windowed=False,
        accepts_declarations=False,
        input_columns=CUSTOMER_COLUMNS | {"meter_id": BILL_COLUMNS["meter_id"]},
        map_section="customers",
    ),
)
TABLE_SCHEMAS: Mapping[str, TableSchema] = {schema.name: schema for schema in _SCHEMAS}


def get_table_schema(name: str) -> TableSchema:
    """Return the schema `name` of `TABLE_SCHEMAS`, or else that of a dated table of the user's own."""
    return TABLE_SCHEMAS.get(name) or _build_dated_schema(name)


# Input unit -> (standard unit, decimal exponent of the conversion factor).
UNIT_CONVERSIONS = {
    prefix + unit: ("k" + unit, exponent)
    for unit in ("wh", "varh", "w")
    for prefix, exponent in (("k", 0), ("m", 3), ("", -3))
}
