"""Tells a mined rule file from a written one."""

import re

PROVENANCE_PATTERN = re.compile(
    r"^# Mined from inspections ([0-9a-f]{12}), the last of (\S+)\.$", re.MULTILINE
)


def is_mined_source(text: str) -> bool:
    """Return whether the rule file `text` was mined.

    A mined file has the provenance line or, if that was deleted, both a `weight` and a `base_rate`.
    """
    is_fitted = all(re.search(rf"^{keyword}\b", text, re.MULTILINE) for keyword in ("base_rate", "weight"))
    return is_fitted or PROVENANCE_PATTERN.search(text) is not None
