"""Candidate features made from one column of the bills or customers, a utility's own included."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from midas_es.common.formatting import format_identifier
from midas_es.common.messages import Message
from midas_es.engine.language.unparser import unparse_number, unparse_string
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.column_profile import ColumnProfile
from midas_es.miners.rules.features.families import (
    MAIN_SERVICE,
    BillEvent,
    build_count_wording,
    build_elapsed_wording,
    build_impersonal_wording,
    describe_bills,
    describe_service,
    generate_aggregate_features,
    generate_before_after_features,
    generate_event_features,
    get_bill_table,
)
from midas_es.miners.rules.features.wording import (
    DERIVED,
    OBSCURE,
    PLAIN,
    TECHNICAL,
    FeatureSpec,
    Topic,
    Unit,
    Wording,
    escape_user_text,
)
from midas_es.schema.tables import BILL_COLUMNS, CUSTOMER_COLUMNS

_MAX_EVENT_SHARE = 0.85
_MAX_CODE_VALUE_COUNT = 8  # most frequent values of a code column that get their own features
_MAX_CODE_CARDINALITY = 60  # a numeric column with at most this many distinct values may be a code
_QUANTITY_PREFIXES = ("kwh", "kvarh", "max_kw", "index")  # of numeric columns that are never ids or codes
# A custom code column counts as a group attribute, which alone makes no suspect, unless its name says
# that it records what happened at a reading.
_OBSERVATION_NAME_PATTERN = re.compile(
    r"(^|_)(status|state|estado|situac|read|lect|leit|remar|obs|anomal|incid|ocorr|irregul|alarm|event|error|seal|precint|lacre)"
)
_METER_NAME_PATTERN = re.compile(r"meter|counter|contador|medidor|seal|precint|lacre")
_NETWORK_NAME_PATTERN = re.compile(r"transform|trafo|feeder|alimentador|substation|subesta|circuit")
_COLUMN_WORDINGS = {
    "contracted_kw": Wording(Message("feature.contracted-kw", "contracted power"), Topic.CUSTOMER, Unit.KW),
    "tariff": Wording(Message("feature.tariff", "tariff"), Topic.CUSTOMER),
    "activity": Wording(Message("feature.activity", "activity"), Topic.CUSTOMER),
    "zone": Wording(Message("feature.zone", "zone"), Topic.CUSTOMER),
    "phases": Wording(Message("feature.phases", "number of phases"), Topic.CUSTOMER, Unit.COUNT),
    "solar": Wording(
        Message("feature.solar", "record of solar panels"),
        Topic.CUSTOMER,
        clause=Message("feature.has-solar", "it has solar panels"),
        negation=Message("feature.has-no-solar", "it has no solar panels on record"),
    ),
    "net_metering": Wording(
        Message("feature.net-metering", "record of net metering"),
        Topic.CUSTOMER,
        clause=Message("feature.has-net-metering", "its bills are net of the energy that it exports"),
        negation=Message("feature.has-no-net-metering", "its bills are not net of exported energy"),
    ),
    "contract_start": Wording(Message("feature.contract-start", "contract start"), Topic.CUSTOMER),
    "contract_end": Wording(Message("feature.contract-end", "contract end"), Topic.CUSTOMER),
    "holder_since": Wording(Message("feature.holder-since", "present holder's start"), Topic.CUSTOMER),
    "transformer_id": Wording(Message("feature.transformer", "transformer"), Topic.NETWORK),
    "period_months": Wording(
        Message("feature.period-months", "stated billing period"), Topic.BILLING, Unit.MONTHS
    ),
    "period_days": Wording(Message("feature.period-days", "stated billing period"), Topic.BILLING, Unit.DAYS),
    "kwh": Wording(Message("feature.kwh", "energy per bill"), Topic.LEVEL, Unit.KWH),
    "kwh_read": Wording(Message("feature.kwh-read", "energy read per bill"), Topic.LEVEL, Unit.KWH),
    "kwh_cheap": Wording(Message("feature.kwh-cheap", "off-peak energy per bill"), Topic.LOAD, Unit.KWH),
    "kwh_normal": Wording(
        Message("feature.kwh-normal", "standard-hours energy per bill"), Topic.LOAD, Unit.KWH
    ),
    "kwh_peak": Wording(Message("feature.kwh-peak", "peak-hours energy per bill"), Topic.LOAD, Unit.KWH),
    "kvarh": Wording(Message("feature.kvarh", "reactive energy per bill"), Topic.LOAD, Unit.KVARH),
    "max_kw": Wording(Message("feature.max-kw", "peak demand"), Topic.LOAD, Unit.KW),
    "index_start": Wording(Message("feature.index-start", "opening meter index"), Topic.METER),
    "index_end": Wording(Message("feature.index-end", "closing meter index"), Topic.METER),
    "index_advance": Wording(Message("feature.index-advance", "meter advance per bill"), Topic.LEVEL),
    "multiplier": Wording(Message("feature.multiplier", "meter multiplier"), Topic.METER),
    "meter_id": Wording(Message("feature.meter", "meter"), Topic.METER),
    "bill_status": Wording(Message("feature.bill-status", "bill status"), Topic.BILLING),
    "register": Wording(Message("feature.register", "meter register"), Topic.METER),
}


def _build_column_wording(name: str, default_topic: Topic) -> Wording:
    """Return the declared wording of the column `name`, or one made from the name."""
    if name in _COLUMN_WORDINGS:
        return _COLUMN_WORDINGS[name]
    label = Message("feature.column", "{column}", column=format_identifier(name).strip())
    if _METER_NAME_PATTERN.search(name):
        return Wording(label, Topic.METER)
    return Wording(label, Topic.NETWORK if _NETWORK_NAME_PATTERN.search(name) else default_topic)


def generate_customer_column_features(
    name: str, data_type: DataType, profile: ColumnProfile
) -> Iterator[FeatureSpec]:
    """Yield the features of the customer column `name`, of `data_type`, which `profile` summarizes."""
    wording = _build_column_wording(name, Topic.CUSTOMER)
    if data_type == DataType.DATE:
        elapsed = build_elapsed_wording(wording.label, wording.topic, name)
        yield FeatureSpec(f"months_since_{name}", f"months since {name}", elapsed, is_group_attribute=True)
        delay = Message(
            "feature.first-bill-delay",
            "time from its {column} to its first bill on record",
            column=wording.label,
        )
        yield FeatureSpec(
            f"days_from_{name}_to_bills",
            f"earliest(bills) - {name}",
            build_impersonal_wording(delay, Topic.BILLING, Unit.DAYS),
            TECHNICAL,
        )
    elif not profile.is_identifier(name):
        yield FeatureSpec(name, name, wording, is_group_attribute=True)


class _BillColumn:
    """One column of the bills of one service, and the generators of its features."""

    def __init__(self, name: str, data_type: DataType, profile: ColumnProfile, service: str) -> None:
        self.name, self.data_type, self.profile, self.service = name, data_type, profile, service
        self.is_main_service = service == MAIN_SERVICE
        self.is_identifier = profile.is_identifier(name) and (
            data_type == DataType.TEXT or not name.startswith(_QUANTITY_PREFIXES)
        )
        self.is_code = (
            not self.is_identifier
            and data_type in (DataType.NUMBER, DataType.TEXT)
            and (data_type == DataType.TEXT or not name.startswith(_QUANTITY_PREFIXES))
            and profile.value_counts is not None
            and (data_type == DataType.TEXT or len(profile.value_counts) <= _MAX_CODE_CARDINALITY)
        )
        is_custom_category = name not in BILL_COLUMNS and (self.is_code or data_type == DataType.TEXT)
        self.is_group_attribute = (
            name in CUSTOMER_COLUMNS
            or name == "multiplier"
            or (is_custom_category and not _OBSERVATION_NAME_PATTERN.search(name))
        )
        self.wording = _build_column_wording(
            name, Topic.CUSTOMER if self.is_group_attribute else Topic.BILLING
        )
        self.label = self.wording.label  # without the service
        self.slug, self.source = "meter" if name == "meter_id" else name, name
        if not self.is_main_service:
            self.slug, self.source = f"{service}_{self.slug}", f"{name} of {get_bill_table(service)}"
            label = Message(
                "feature.service-column",
                "{service} {column}",
                service=describe_service(service),
                column=self.label,
            )
            # Another service may be billed in any unit.
            unit = Unit.NONE if self.wording.unit == Unit.KWH else self.wording.unit
            self.wording = replace(self.wording, label=label, unit=unit)

    def generate_change_features(self) -> Iterator[FeatureSpec]:
        """Yield the features of the changes of value from one bill to the next."""
        values = Message(
            "feature.distinct-values",
            "different {column} values on its bills",
            column=self.wording.label,
        )
        if self.name == "meter_id":
            values = Message(
                "feature.distinct-meters",
                "different meters on its {bills}",
                bills=describe_bills(self.service)[1],
            )
        wording = build_count_wording(values, self.wording.topic, f"{self.slug}_values")
        yield FeatureSpec(f"distinct_{self.slug}", f"distinct({self.source})", wording, DERIVED)
        change = Message("feature.column-change", "change of {column}", column=self.label)
        event = BillEvent(
            f"{self.slug}_change",
            f"{self.name} changed",
            Message("feature.with-column-change", "with a change of {column}", column=self.label),
            Topic.BILLING if self.wording.topic == Topic.CUSTOMER else self.wording.topic,
            Message(
                "mined-inspect.column-change",
                "The seals, and whether the {column} on record matches what is on site. "
                "Ask about any change.",
                column=self.label,
            ),
            change,
            self.service,
            has_recency=self.is_main_service,
        )
        yield from generate_event_features(event)
        if self.is_identifier and self.is_main_service:
            yield from generate_before_after_features(
                event.name, change, f"latest(bills where {event.condition})"
            )

    def generate_value_features(self) -> Iterator[FeatureSpec]:
        """Yield the first and last values, their aggregates, and the features of each frequent code."""
        wording, plainness = self.wording, PLAIN if self.is_main_service else DERIVED
        if self.data_type == DataType.NUMBER:
            suffixes = ("", "_last_year") if self.is_main_service else ("",)
            is_custom_code = self.is_code and self.name not in _COLUMN_WORDINGS
            aggregate_plainness = OBSCURE if is_custom_code else DERIVED
            unit = Unit.NONE if wording.unit == Unit.COUNT else wording.unit
            yield from generate_aggregate_features(
                self.slug, self.source, replace(wording, unit=unit), suffixes, aggregate_plainness
            )
        latest = replace(
            wording, label=Message("feature.latest-value", "latest {column}", column=wording.label)
        )
        if self.is_main_service:
            yield FeatureSpec(self.name, self.name, wording if self.is_group_attribute else latest)
        else:
            yield FeatureSpec(f"last_{self.slug}", f"latest({self.source})", latest, plainness)
        first = replace(
            wording, label=Message("feature.first-value", "first recorded {column}", column=wording.label)
        )
        yield FeatureSpec(f"first_{self.slug}", f"earliest({self.source})", first, DERIVED)
        if self.is_code:
            value_count = _MAX_CODE_VALUE_COUNT if self.is_main_service else _MAX_CODE_VALUE_COUNT // 2
            for value in self.profile.get_most_common_values(value_count):
                specs = generate_event_features(self._build_code_event(value, plainness))
                # The count or recency of a value that nearly every bill has is that of the bills.
                value_counts = self.profile.value_counts or Counter[str | float]()
                is_dominant = value_counts.get(value, 0) > _MAX_EVENT_SHARE * self.profile.row_count
                yield from (spec for spec in specs if spec.wording.unit == Unit.SHARE or not is_dominant)

    def _build_code_event(self, value: str | float, plainness: float) -> BillEvent:
        text = value if isinstance(value, str) else unparse_number(value)
        literal = unparse_string(value) if isinstance(value, str) else text
        code = self.wording.unit.describe_quantity(escape_user_text(text), value == 1)
        qualifier = Message("feature.with-code", "with {column} {code}", column=self.label, code=code)
        inspection = None
        if not self.is_group_attribute and self.data_type == DataType.TEXT:
            inspection = Message(
                "mined-inspect.code",
                "The meter and its seals. Look up what {column} {code} means, and whether it applies now.",
                column=self.wording.label,
                code=code,
            )
        return BillEvent(
            f"{self.slug}_{text}",
            f"{self.name} = {literal}",
            qualifier,
            self.wording.topic,
            inspection,
            service=self.service,
            # When a supply last had some tariff is only an obscure way to say which tariff it has.
            has_recency=self.is_main_service and not self.is_group_attribute,
            plainness=plainness,
        )

    def generate_flag_features(self) -> Iterator[FeatureSpec]:
        """Yield the features of the bills on which a yes/no column is true."""
        qualifier = Message("feature.with-flag", "marked as {column}", column=self.label)
        if self.name == "estimated":
            qualifier = Message("feature.estimated", "based on an estimate")
        yield from generate_event_features(
            BillEvent(f"{self.slug}_bill", self.name, qualifier, self.wording.topic, service=self.service)
        )


def generate_bill_column_features(
    name: str, data_type: DataType, profile: ColumnProfile, service: str
) -> Iterator[FeatureSpec]:
    """Yield the features of the column `name` of `service`'s bills, of `data_type`, with `profile`."""
    column = _BillColumn(name, data_type, profile, service)
    specs: list[FeatureSpec] = []
    if data_type == DataType.DATE:
        latest = Message("feature.latest-date", "latest {column}", column=column.wording.label)
        wording = build_elapsed_wording(latest, column.wording.topic, column.slug)
        specs.append(
            FeatureSpec(f"months_since_{column.slug}", f"months since latest({column.source})", wording)
        )
    elif data_type == DataType.YES_NO:
        specs += column.generate_flag_features()
    else:
        if data_type == DataType.TEXT or column.is_identifier or column.is_code:
            yield from column.generate_change_features()
        if not column.is_identifier:
            specs += column.generate_value_features()
    yield from (replace(spec, is_group_attribute=column.is_group_attribute) for spec in specs)
