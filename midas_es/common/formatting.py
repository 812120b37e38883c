"""Formats values for display."""

from midas_es.common.arrays import Scalar
from midas_es.common.messages import Message

_UNKNOWN_LABEL = Message("value.unknown", "unknown")
_YES_LABEL = Message("value.yes", "yes")
_NO_LABEL = Message("value.no", "no")


def format_value(value: Scalar, style: str = "") -> str:
    """Format `value` with three significant digits, or as `style` says.

    Args:
        value: The value. None and NaN are unknown.
        style: `%`, `month`, a number of decimals, or `full` or `full%` for twelve significant digits.
    """
    if value is None or value != value:
        return str(_UNKNOWN_LABEL)
    if isinstance(value, bool):
        return str(_YES_LABEL if value else _NO_LABEL)
    if isinstance(value, str):
        return value
    if not isinstance(value, float | int):
        return f"{value:%B %Y}" if style == "month" else value.isoformat()
    if style == "%":
        return f"{value * 100 + 0.0:.2g}%" if 1e-6 < abs(value) < 0.01 else f"{round(value * 100):,}%"
    if style.startswith("full"):
        return f"{value * 100 + 0.0:,.12g}%" if style.endswith("%") else f"{value + 0.0:,.12g}"
    if style:
        return f"{value + 0.0:,.{style}f}"
    return f"{round(value):,}" if not 0.001 <= abs(value) < 100 else f"{value:.3g}"


def format_identifier(name: str) -> str:
    """Return `name` with spaces in place of underscores."""
    return name.replace("_", " ")


def format_signed_number(number: float) -> str:
    """Format `number` with its sign, even if it is positive."""
    return f"{number:+g}"
