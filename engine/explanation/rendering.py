"""Builds a rule's templates and fills them with values. The text is written to the `reason` column."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import Array
from midas_es.common.formatting import format_value
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.evaluation.values import StringVector, Vector
from midas_es.engine.language import nodes
from midas_es.engine.language.templates import Placeholder, parse_template
from midas_es.engine.language.unparser import get_operand_separator, unparse_expression
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.symbols import DataType

_FORMAT_CACHE_SIZE = 100_000


def format_vector(values: Vector, data_type: DataType, format_spec: str, value_count: int) -> pa.Array:
    """Format `value_count` entries of `values` with `format_spec`, each distinct value only once."""
    array = vectors.get_array(vectors.broadcast_values(values, value_count))
    if data_type == DataType.NUMBER and format_spec in ("", "%"):
        with np.errstate(all="ignore"):
            decimals = np.nan_to_num(2 - np.floor(np.log10(np.abs(array))), posinf=0).clip(0, 9)
        scale = np.where(np.abs(array) < 0.01, 1e4, 100) if format_spec == "%" else 10**decimals
        array = np.round(array * scale) / scale
    codes, distinct_values = pd.factorize(array, use_na_sentinel=False)
    distinct_vector = (
        values.replace_codes(distinct_values) if isinstance(values, StringVector) else distinct_values
    )
    if data_type in (DataType.NUMBER, DataType.DATE):
        texts = [
            _format_cached_value(number, data_type, format_spec)
            for number in np.nan_to_num(distinct_values, nan=np.inf).tolist()
        ]
    else:
        texts = [
            format_value(vectors.get_scalar(distinct_vector, data_type, index), format_spec)
            for index in range(len(distinct_values))
        ]
    return pa.array(texts, pa.string()).take(codes)


@lru_cache(_FORMAT_CACHE_SIZE)
def _format_cached_value(number: float, data_type: DataType, format_spec: str) -> str:
    """Format `number`, where infinity means missing. Values recur across rules and partitions."""
    return format_value(
        None
        if number == np.inf
        else vectors.convert_to_date(number)
        if data_type == DataType.DATE
        else number,
        format_spec,
    )


Template = list[str | tuple[nodes.Expression, str]]  # literal text, and expressions with a format spec


def build_operand_template(rule_set: RuleSet, predicate: nodes.Expression) -> Template:
    """Return a template that shows the non-literal operands of `predicate`."""
    if isinstance(predicate, nodes.Not | nodes.Unless):
        return build_operand_template(rule_set, predicate.value)
    if not isinstance(
        predicate, nodes.Comparison | nodes.Between | nodes.InList | nodes.Contains | nodes.Within
    ):
        return []
    operands = [operand for operand in predicate.iter_children() if isinstance(operand, nodes.Expression)]
    symbols = [
        rule_set.type_checker.lookup_symbol(operand.name)
        for operand in operands
        if isinstance(operand, nodes.Name)
    ]
    has_percentage = any(
        isinstance(operand, nodes.NumberLiteral) and operand.is_percentage for operand in operands
    )
    format_spec = (
        "%" if has_percentage or any(symbol and symbol.unit == "share" for symbol in symbols) else ""
    )
    placeholders = [
        (operand, format_spec) for operand in operands if not isinstance(operand, nodes.LiteralExpression)
    ]
    return [item for value in placeholders for item in (" against ", value)][1:]


def _iter_condition_template_parts(
    rule_set: RuleSet, node: nodes.Expression, is_nested: bool = False
) -> Iterator[str | tuple[nodes.Expression, str]]:
    if isinstance(node, nodes.And | nodes.Or):
        yield "(" * is_nested
        for index, operand in enumerate(node.operands):
            yield get_operand_separator(node, operand) * bool(index)
            yield from _iter_condition_template_parts(rule_set, operand, is_nested=True)
        yield ")" * is_nested
    else:
        yield unparse_expression(node)
        if values := build_operand_template(rule_set, node):
            yield from [" (it is " if len(values) == 1 else " (", *values, ")"]


def build_template(literal: nodes.StringLiteral) -> Template:
    """Return the template for `literal`, the text of a `because` or `inspect` clause."""
    return [
        (segment.name, segment.format_spec) if isinstance(segment, Placeholder) else segment
        for segment in parse_template(literal)
    ]


def build_reason_template(rule_set: RuleSet, rule: nodes.Rule) -> Template:
    """Return the `because` template of `rule`, or else one that lists its conditions and their values."""
    if rule.because:
        return build_template(rule.because)
    return [
        f"{rule.title.rstrip('.') or rule.name}: ",
        *_iter_condition_template_parts(rule_set, rule.firing_condition),
        ".",
    ]


def render_template(evaluator: Evaluator, template: Template, subject_indices: Array) -> pa.Array:
    """Return `template`, filled with the values from `evaluator`, for each of `subject_indices`."""

    def format_expression(node: nodes.Expression, format_spec: str) -> pa.Array:
        data_type = evaluator.rule_set.type_checker.infer_type(node) or DataType.TEXT
        return format_vector(
            vectors.take_values(evaluator.evaluate_expression(node), subject_indices),
            data_type,
            format_spec,
            len(subject_indices),
        )

    segments = [segment if isinstance(segment, str) else format_expression(*segment) for segment in template]
    return pc.binary_join_element_wise(pa.repeat("", len(subject_indices)), *segments, "")
