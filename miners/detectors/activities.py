"""Parses economic activities that are given as CNAE codes."""

import re

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.common.messages import Message
from midas_es.engine.evaluation.values import StringVector
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.registry import detector

_CNAE_CODE_PATTERN = re.compile(
    r"""(?ix)
    (?: ^ | \( ) \s*
    (?: (?:cnae[\s:-]*)? (?:[a-u][\s.-]?)? (?P<division>\d\d) (?: \.?\d\d | \.\d ) (?: -?\d (?:[/-]?\d\d)? )?
      | (?: cnae[\s:-]* | [a-u] ) (?P<named_division>\d\d) \d?
      | 0? (?P<stripped_division>[1-3]) (?: \d\d | \d{5} | \d\d-\d/\d\d )  # a spreadsheet dropped the zero
    ) (?!\d)
    """
)


def parse_cnae_division(activity: str) -> float:
    """Return the first two digits of the CNAE code in `activity`, or NaN. Two digits alone are no code."""
    match = _CNAE_CODE_PATTERN.search(activity)
    return float(next(filter(None, match.groups()))) if match else np.nan


@detector(
    Message(
        "detector.cnae-division",
        "The first two digits of an activity given as a CNAE code: 1 for 0113 or 0111-3/01.",
    ),
    required_columns=("activity",),
)
def cnae_division(facts: PointInTimeFacts) -> FloatArray:
    """Parse each distinct `activity` of `facts` once."""
    activity = facts.get_fact("activity")
    assert isinstance(activity, StringVector)
    divisions: FloatArray = np.array([*map(parse_cnae_division, activity.categories), np.nan])
    return np.asarray(divisions[activity.codes])
