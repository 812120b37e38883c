"""Parses the placeholders in a `because` or `inspect` template, such as {fall:%}."""

import re
from dataclasses import dataclass, replace

from midas_es.engine.language.nodes import Name, StringLiteral

_PLACEHOLDER_PATTERN = re.compile(r"\{\s*([^{}:]*?)\s*(?::\s*([^{}]*?)\s*)?\}")


@dataclass(frozen=True)
class Placeholder:
    """A name in braces, with its format specification."""

    name: Name
    format_spec: str  # empty, %, month, or a number of decimals


def parse_template(template: StringLiteral) -> list[str | Placeholder]:
    """Split `template` into literal text and placeholders."""
    segments: list[str | Placeholder] = []
    offset = 0
    for match in _PLACEHOLDER_PATTERN.finditer(template.value):
        column = template.location.column + 1 + match.start(1)  # 1 for the opening quote
        location = replace(template.location, column=column, end_column=column + len(match[1]))
        segments += [
            template.value[offset : match.start()],
            Placeholder(Name(match[1], location=location), match[2] or ""),
        ]
        offset = match.end()
    return [*segments, template.value[offset:]]


def find_placeholders(*templates: StringLiteral | None) -> list[Placeholder]:
    """Return the placeholders of all `templates`, skipping None."""
    return [
        segment
        for template in templates
        if template
        for segment in parse_template(template)
        if isinstance(segment, Placeholder)
    ]
