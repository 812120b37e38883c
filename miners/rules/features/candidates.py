"""Builds the candidate features that a dataset's columns support."""

from collections.abc import Iterator
from dataclasses import dataclass

from midas_es.engine.language import nodes
from midas_es.engine.language.parser import is_identifier, parse_expression
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.column_profile import DatasetProfile
from midas_es.miners.facts.peer_histograms import DEFAULT_PEER_ATTRIBUTES
from midas_es.miners.rules.features.columns import (
    generate_bill_column_features,
    generate_customer_column_features,
)
from midas_es.miners.rules.features.consumption import (
    generate_consumption_features,
    generate_meter_index_features,
    generate_service_features,
)
from midas_es.miners.rules.features.dated_tables import generate_dated_column_features
from midas_es.miners.rules.features.detectors import generate_detector_features
from midas_es.miners.rules.features.families import MAIN_SERVICE
from midas_es.miners.rules.features.lineage import list_source_columns
from midas_es.miners.rules.features.wording import FeatureSpec, Unit, Wording, reserve_name
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.schema.intervals import INTERVALS_TABLE

_STRUCTURAL_COLUMNS = {
    "customer",
    "chain",
    "period_start",
    "period_end",
    "issue_date",
    "as_of",
    "service",
    "days",
    "reading_skipped",
    "region_anomaly",
    "prepaid_kwh",
}


@dataclass(frozen=True)
class CandidateFeature:
    """An expression that mined rules may test.

    Attributes:
        columns: The input columns that it is computed from, through detectors and derived columns too.
        is_group_attribute: Whether it describes a group of customers rather than this one's conduct.
        plainness: From 0.7 to 1. It multiplies the gain, so that the plainer of two similar features wins.
    """

    name: str
    expression: nodes.Expression
    data_type: DataType
    wording: Wording
    columns: frozenset[str]
    is_group_attribute: bool
    plainness: float

    @property
    def is_percentage(self) -> bool:
        """Whether its values are written as percentages."""
        return self.wording.unit == Unit.SHARE


def _generate_dated_specs(rule_set: RuleSet, profile: DatasetProfile) -> Iterator[FeatureSpec]:
    symbol_table = rule_set.symbol_table
    for (table, name), column_profile in sorted(profile.items()):
        if table in symbol_table.contextual_tables and name in symbol_table.tables[table]:
            data_type = symbol_table.tables[table][name].data_type
            if column_profile.row_count:
                yield from generate_dated_column_features(table, name, data_type, column_profile)


def _generate_feature_specs(rule_set: RuleSet, profile: DatasetProfile) -> Iterator[FeatureSpec]:
    dated_tables = rule_set.symbol_table.contextual_tables
    yield from _generate_bill_specs(
        rule_set,
        {key: profile[key] for key in profile if key[0] not in dated_tables},
        {table for table, _ in profile} & {INTERVALS_TABLE},
    )
    yield from _generate_dated_specs(rule_set, profile)


def _generate_bill_specs(
    rule_set: RuleSet, profile: DatasetProfile, detector_tables: set[str]
) -> Iterator[FeatureSpec]:
    present_columns = {name for (_, name), column_profile in profile.items() if column_profile.row_count}
    yield from generate_detector_features(present_columns | detector_tables)
    yield from generate_consumption_features()
    if "index_advance" in present_columns:
        yield from generate_meter_index_features()
    for service in sorted({table for table, _ in profile} - {"customers", MAIN_SERVICE}):
        yield from generate_service_features(service)
    for (table, name), column_profile in sorted(profile.items()):
        if (
            name in _STRUCTURAL_COLUMNS
            or not is_identifier(name, table_names=TABLE_NAMES)
            or not column_profile.row_count
        ):
            continue
        if table == "customers":
            data_type = rule_set.symbol_table.facts[name].data_type
            yield from generate_customer_column_features(name, data_type, column_profile)
        elif column_profile.value_counts is None or len(column_profile.value_counts) > 1:
            data_type = rule_set.symbol_table.tables["bills"][name].data_type
            yield from generate_bill_column_features(name, data_type, column_profile, table)


def list_defined_names(rule_set: RuleSet) -> set[str]:
    """Return the facts, `let`s and conclusions of `rule_set`: the names that a new `let` must not take."""
    return {*rule_set.symbol_table.facts, *rule_set.type_checker.defined_symbols}


def build_candidate_features(rule_set: RuleSet, profile: DatasetProfile) -> list[CandidateFeature]:
    """Return the features that the columns in `profile` support.

    None depends on a definition in `rule_set`, so a mined file is self-contained.
    """
    used_names = list_defined_names(rule_set)
    declared_peer_columns = [column.name for column in rule_set.knowledge_base.peer_columns or ()]
    features_by_expression: dict[nodes.Expression, CandidateFeature] = {}
    for spec in _generate_feature_specs(rule_set, profile):
        expression = parse_expression(spec.source, table_names=TABLE_NAMES)
        is_shadowed = rule_set.type_checker.defined_symbols.keys() & nodes.list_referenced_names(expression)
        if is_shadowed or expression in features_by_expression:
            continue
        features_by_expression[expression] = CandidateFeature(
            spec.name if spec.name == spec.source else reserve_name(spec.name, used_names),
            expression,
            rule_set.type_checker.infer_type(expression) or DataType.NUMBER,
            spec.wording,
            list_source_columns(expression, declared_peer_columns or DEFAULT_PEER_ATTRIBUTES),
            spec.is_group_attribute,
            spec.plainness,
        )
    return list(features_by_expression.values())
