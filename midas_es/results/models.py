"""The result of analyzing a region, and the metadata of its run."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.schema.import_report import ImportReport


@dataclass(frozen=True)
class EnergyPrice:
    """The price of a kWh, and the label of its currency, which may be empty."""

    per_kwh: float
    currency: str = ""


@dataclass(frozen=True)
class DisplayOptions:
    """What the reports show beside a customer's result."""

    show_columns: tuple[str, ...] = ()  # of the customers or the bills
    price: EnergyPrice | None = None


@dataclass(frozen=True)
class RunMetadata:
    """The provenance that every report on a region shows."""

    knowledge_base: KnowledgeBase
    rules_origin: Message
    import_report: ImportReport
    as_of_date: datetime.date | None  # None when every customer has its own as_of
    customer_count: int  # in the input, before any sample was selected
    notices: tuple[Message, ...]
    display: DisplayOptions = field(default_factory=DisplayOptions)


@dataclass(frozen=True)
class AnalysisResult:
    """The ranked customers of a region, and each rule's firing count."""

    results: pd.DataFrame  # in order of rank
    firing_counts: Mapping[str, int]  # customers for whom each rule fired
    metadata: RunMetadata
    suspect_summary: pd.DataFrame  # of `build_suspect_summary`, by customer id
