"""Decides for a whole region which columns say what a row measures."""

from collections import Counter
from dataclasses import dataclass, field

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.mapping.config import format_column_map_hint, format_toml_value
from midas_es.ingestion.mapping.labels import are_labels_additive, classify_label, classify_labels
from midas_es.ingestion.mapping.synonyms import matches_pattern

MAX_LABEL_COUNT = 32  # A column with more values is a description or an id.
_MIN_PAIRED_SHARE = 0.5
_MIN_SPLIT_SHARE = 0.5  # Of the customers with parallel registers.
_MIN_SPLIT_REGION_SHARE = 0.02  # In a large region, a few customers have two meters of different models.
_MAX_PARALLEL_LABEL_COUNT = 12


@dataclass
class LabelStatistics:
    """The mergeable counts of the text columns of bills.

    Attributes:
        values: Pairs of a column and one of its values, up to one more than `MAX_LABEL_COUNT` per partition.
        marked_counts: By column, the rows whose label is not that of the whole imported energy.
        paired_counts: By column, those of them that accompany a row with another label.
        customer_count: The customers, if the bills can have parallel registers with labels.
        parallel_customer_count: The customers with several meters or registers at most of their times.
        split_customer_counts: By column, those of them whose registers have different labels.
        parallel_values: Pairs of a column and one of those labels.
    """

    values: Counter[tuple[str, str]] = field(default_factory=Counter)
    marked_counts: Counter[str] = field(default_factory=Counter)
    paired_counts: Counter[str] = field(default_factory=Counter)
    customer_count: int = 0
    parallel_customer_count: int = 0
    split_customer_counts: Counter[str] = field(default_factory=Counter)
    parallel_values: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __iadd__(self, other: LabelStatistics) -> LabelStatistics:
        self.values += other.values
        self.marked_counts += other.marked_counts
        self.paired_counts += other.paired_counts
        self.customer_count += other.customer_count
        self.parallel_customer_count += other.parallel_customer_count
        self.split_customer_counts += other.split_customer_counts
        self.parallel_values += other.parallel_values
        return self

    def classify_values(self) -> dict[str, dict[str, str]]:
        """Return the kind of each value, for the columns that have a value of a known kind."""
        values_by_column: dict[str, list[str]] = {}
        for name, value in sorted(self.values):
            values_by_column.setdefault(name, []).append(value)
        kinds_by_column = {
            name: classify_labels(values)
            for name, values in values_by_column.items()
            if len(values) <= MAX_LABEL_COUNT
        }
        return {name: kinds for name, kinds in kinds_by_column.items() if any(kinds.values())}

    def find_channel_columns(self) -> list[str]:
        """Return the columns whose labels apply, by their header or by the rows that they tell apart."""
        return [
            name
            for name, kinds in self.classify_values().items()
            if matches_pattern(name, "headers", "channel")
            or (all(kinds.values()) and matches_pattern(name, "headers", "possible_channel"))
            or self.paired_counts[name] > _MIN_PAIRED_SHARE * self.marked_counts[name]
        ]

    def validate_labels(self) -> None:
        """Raise `InputError` for unknown labels beside that of the import, or on rows that would be added."""
        kinds_by_column = self.classify_values()
        for name in self.find_channel_columns():
            kinds = kinds_by_column[name]
            if {"import", ""} <= set(kinds.values()):
                raise create_unknown_labels_error(name, list(kinds))
        for name, count in sorted(self.split_customer_counts.items()):
            labels = sorted(value for column, value in self.parallel_values if column == name)
            # Two meters may have a tariff each, but a name beside tariff periods may be that of the export.
            is_tariff = name == "tariff" and "period" not in map(classify_label, labels)
            min_count = max(
                _MIN_SPLIT_SHARE * self.parallel_customer_count, _MIN_SPLIT_REGION_SHARE * self.customer_count
            )
            if (
                (count > min_count or name == "register")
                and len(labels) <= _MAX_PARALLEL_LABEL_COUNT
                and not (is_tariff or are_labels_additive(labels))
            ):
                raise create_unknown_labels_error(
                    name, sorted(value for column, value in self.values if column == name)
                )


def create_unknown_labels_error(name: str, values: list[str]) -> InputError:
    """Return the error for the column `name`, any of whose `values` may mark something besides the import."""
    return InputError(
        Message(
            "import.unknown-labels",
            "The column `{name}` tells apart rows of {values}, and not all of them may be imported active "
            "energy. List those that are.",
            name=name,
            values=[f"`{value}`" for value in values],
        ),
        format_column_map_hint("rows", f'{name} = ["..."]  # some or all of {format_toml_value(values)}'),
    )
