"""Errors and warnings about rule source text, with their codes and source ranges."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage

_MAX_DISPLAYED_DIAGNOSTIC_COUNT = 50
_CARET_CONTEXT_WIDTH = 50  # characters kept before the caret on a very long line
_MAX_EXCERPT_WIDTH = 110


@dataclass(frozen=True)
class SourceRange:
    """A range of characters in `source`, the text of the file at `path`.

    Lines and columns start at 1, and `end_column` is exclusive. A `line` of 0 means that there is no source.
    """

    path: str = ""
    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0
    source: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"

    def extend_to(self, last: SourceRange) -> SourceRange:
        """Return the range from the start of this one to the end of `last`."""
        return replace(self, end_line=last.end_line, end_column=last.end_column)

    def get_first_line(self) -> str:
        """Return the whole source line on which the range starts."""
        return self.source.split("\n")[self.line - 1]

    def format_excerpt(self) -> str:
        """Return the first source line, and below it a caret at the start of the range."""
        line = self.get_first_line().replace("\t", " ")
        is_long = len(line) > 2 * _CARET_CONTEXT_WIDTH
        offset = max(0, self.column - 1 - _CARET_CONTEXT_WIDTH) if is_long else 0
        excerpt = line[offset : offset + _MAX_EXCERPT_WIDTH].rstrip()
        return f"    {excerpt}\n    {' ' * (self.column - 1 - offset)}^"


class Severity(StrEnum):
    """The severity of a diagnostic. An error fails `check`; a warning does not."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Diagnostic:
    """One problem in the rules. `code` is a stable kebab-case name for its kind."""

    code: str
    severity: Severity
    range: SourceRange
    message: Message

    def __str__(self) -> str:
        text = f"{self.severity}[{self.code}]: {self.message}"
        if not self.range.line:
            return text
        return f"{self.range}:{self.range.column}: {text}\n{self.range.format_excerpt()}"

    def to_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable form. Its `range` is None if the diagnostic has no source."""
        source_range = {
            "path": self.range.path,
            "start": {"line": self.range.line, "column": self.range.column},
            "end": {"line": self.range.end_line, "column": self.range.end_column},
        }
        return {
            "code": self.code,
            "severity": self.severity.value,
            "range": source_range if self.range.line else None,
            "message_id": self.message.id,
            "message": str(self.message),
        }


def create_error(code: str, source_range: SourceRange, message: Message) -> Diagnostic:
    """Return an error diagnostic of kind `code` at `source_range`."""
    return Diagnostic(code, Severity.ERROR, source_range, message)


def create_warning(code: str, source_range: SourceRange, message: Message) -> Diagnostic:
    """Return a warning diagnostic of kind `code` at `source_range`."""
    return Diagnostic(code, Severity.WARNING, source_range, message)


def sort_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return `diagnostics` without duplicates, in order of path and position."""
    return sorted(
        dict.fromkeys(diagnostics),
        key=lambda item: (item.range.path, item.range.line, item.range.column, item.code),
    )


class _DiagnosticListing(Message):
    """`diagnostics` as paragraphs, followed by `summary` if there are several. It has the id of `summary`."""

    def __init__(self, summary: Message, diagnostics: list[Diagnostic]) -> None:
        super().__init__(summary.id, summary.template, **summary.parameters)
        self._paragraphs: list[object] = [*diagnostics, summary] if len(diagnostics) > 1 else [*diagnostics]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self._paragraphs))


class RulesError(InputError):
    """All errors that one pass found in the rules."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = sort_diagnostics(diagnostics)
        displayed = self.diagnostics[:_MAX_DISPLAYED_DIAGNOSTIC_COUNT]
        if len(displayed) < len(self.diagnostics):
            summary = PluralMessage(
                "rules.errors-truncated",
                "There are more errors to fix; the first {count} is shown.",
                "There are more errors to fix; the first {count} are shown.",
                count=len(displayed),
            )
        else:
            summary = PluralMessage(
                "rules.error-count", "{count} error to fix.", "{count} errors to fix.", count=len(displayed)
            )
        super().__init__(_DiagnosticListing(summary, displayed))

    def __reduce__(self) -> tuple[type[Self], tuple[list[Diagnostic]]]:
        return type(self), (self.diagnostics,)
