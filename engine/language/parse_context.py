"""The inputs of one parse that Lark cannot pass to its post-lexer and transformer."""

from contextvars import ContextVar
from dataclasses import dataclass

from lark import Token

from midas_es.engine.diagnostics import SourceRange
from midas_es.engine.symbols import TableNames


@dataclass(frozen=True)
class ParseContext:
    """The file being parsed. `line_offset` is the number of lines of `source` before the parsed chunk."""

    path: str
    source: str
    table_names: TableNames
    line_offset: int = 0

    def create_range(self, line: int, column: int, length: int) -> SourceRange:
        """Return the range of `length` characters at `line` and `column` of the parsed chunk."""
        line += self.line_offset
        return SourceRange(self.path, line, column, line, column + length, self.source)


PARSE_CONTEXT: ContextVar[ParseContext] = ContextVar("PARSE_CONTEXT")


def get_token_range(token: Token) -> SourceRange:
    """Return the range of `token` in the file being parsed. No token spans lines."""
    return PARSE_CONTEXT.get().create_range(token.line or 0, token.column or 0, len(token))
