"""The declaration of a candidate feature: its expression, and how a mined rule words it."""

import re
from copy import copy
from dataclasses import dataclass
from enum import Enum, auto

from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import normalize_text

# Plainness: how readily an inspector understands a feature and can verify it on the bills.
PLAIN, DERIVED, TECHNICAL, OBSCURE = 1.0, 0.9, 0.8, 0.7
UNBOUND_VALUE = "..."  # the parameter `value` of a clause, until `Wording.describe_value` replaces it
_MAX_NAME_LENGTH = 60


class Topic(Enum):
    """A group of mined rules, with its heading and what its rules tell a crew to inspect by default."""

    FALL = (
        Message("topic.fall-in-use", "Fall in use"),
        Message(
            "mined-inspect.fall-in-use",
            "The seals, and the service cable for a bypass. Ask what has changed on the premises, and when.",
        ),
    )
    PATTERN = (
        Message("topic.consumption-pattern", "Consumption pattern"),
        Message(
            "mined-inspect.consumption-pattern",
            "The seals, and any bypass that can be switched. Ask how the premises are used through the year.",
        ),
    )
    LEVEL = (
        Message("topic.level-of-use", "Level of use"),
        Message(
            "mined-inspect.level-of-use",
            "The appliances in use against the energy billed, "
            "and whether the meter counts under a known load.",
        ),
    )
    METER = (
        Message("topic.meter", "Meter"),
        Message(
            "mined-inspect.meter",
            "The meter's serial number, seals and wiring, and its index against the last bill.",
        ),
    )
    BILLING = (
        Message("topic.readings-and-billing", "Readings and billing"),
        Message(
            "mined-inspect.readings-and-billing",
            "Whether the meter can be reached and read. Photograph the index, "
            "and compare it with the last bill.",
        ),
    )
    LOAD = (
        Message("topic.load-and-demand", "Load and demand"),
        Message(
            "mined-inspect.load-and-demand",
            "The current on each phase against what the meter registers, and the load against the contract.",
        ),
    )
    NETWORK = (
        Message("topic.network", "Network"),
        Message("mined-inspect.network", "The line from the transformer to the meter, for unmetered taps."),
    )
    CUSTOMER = (
        Message("topic.kind-of-customer", "Kind of customer"),
        Message("mined-inspect.kind-of-customer", "Whether the premises and their use match the contract."),
    )

    def __init__(self, heading: Message, inspection: Message) -> None:
        self.heading = heading
        self.inspection = inspection


class Unit(Enum):
    """The unit of a feature's values. A `COUNT` is an integer, and a `CODE` has no meaningful median."""

    NONE = auto()
    COUNT = auto()
    CODE = auto()
    SHARE = auto()
    DAYS = auto()
    MONTHS = auto()
    HOURS_A_DAY = auto()
    KWH = auto()
    KWH_A_DAY = auto()
    KW = auto()
    KVARH = auto()

    def describe_quantity(self, number: str, is_singular: bool = False) -> Message | str:
        """Return `number`, a formatted number or a placeholder, followed by the unit."""
        count = 1 if is_singular else 2
        return {
            Unit.DAYS: PluralMessage(
                "mined-unit.days", "{number} day", "{number} days", count=count, number=number
            ),
            Unit.MONTHS: PluralMessage(
                "mined-unit.months", "{number} month", "{number} months", count=count, number=number
            ),
            Unit.HOURS_A_DAY: PluralMessage(
                "mined-unit.hours-a-day",
                "{number} hour a day",
                "{number} hours a day",
                count=count,
                number=number,
            ),
            Unit.KWH: Message("mined-unit.kwh", "{number} kWh", number=number),
            Unit.KWH_A_DAY: Message("mined-unit.kwh-a-day", "{number} kWh a day", number=number),
            Unit.KW: Message("mined-unit.kw", "{number} kW", number=number),
            Unit.KVARH: Message("mined-unit.kvarh", "{number} kvarh", number=number),
        }.get(self, number)


@dataclass(frozen=True)
class Wording:
    """How rules word a feature. Labels and clauses start in lower case, and have no full stop.

    Attributes:
        label: A noun phrase that can follow "its".
        clause: States the value. Its parameter `value` takes a figure or a bound such as "over 3".
            The default is "its `label` is `{value}`".
        negation: For a yes/no feature, states that it is false. `clause` then states that it is true.
        event: For the time since an event, the event.
        absence: States what a missing value means, where that is more than that it is not on record.
        inspection: What to check on site, if not the default of `topic`.
        rule_names: Names of the rules that fire on a high and on a low value.
    """

    label: Message
    topic: Topic
    unit: Unit = Unit.NONE
    clause: Message | None = None
    negation: Message | None = None
    event: Message | None = None
    absence: Message | None = None
    inspection: Message | None = None
    rule_names: tuple[str, str] | None = None

    def get_clause(self) -> Message:
        """Return `clause`, or the default one."""
        return self.clause or Message(
            "feature.default-clause", "its {label} is {value}", label=self.label, value=UNBOUND_VALUE
        )

    def describe_value(self, value: Message | str) -> Message:
        """Return the clause that states that the feature has `value`."""
        return _bind_value(self.get_clause(), value)


@dataclass(frozen=True)
class FeatureSpec:
    """A feature as it is declared, with its expression as `source` in the rule language."""

    name: str
    source: str
    wording: Wording
    plainness: float = PLAIN
    is_group_attribute: bool = False


def _bind_value(message: Message, value: Message | str) -> Message:
    """Return a copy of `message` with the parameter `value` replaced, in its nested messages too."""
    bound = copy(message)
    bound.parameters = {
        name: _bind_value(parameter, value) if isinstance(parameter, Message) else parameter
        for name, parameter in message.parameters.items()
    }
    if "value" in bound.parameters:
        bound.parameters["value"] = value
    return bound


def escape_user_text(text: str) -> str:
    """Return `text` on one line, with parentheses for the braces that would delimit a placeholder."""
    return " ".join(text.replace("{", "(").replace("}", ")").split())


def reserve_name(text: str, used_names: set[str]) -> str:
    """Return an identifier made from `text` that is not in `used_names`, and add it to that set."""
    name = base_name = re.sub(r"[\W_]+", "_", normalize_text(text))[:_MAX_NAME_LENGTH].strip("_")
    suffix = 1
    while name in used_names:
        suffix += 1
        name = f"{base_name}_{suffix}"
    used_names.add(name)
    return name
