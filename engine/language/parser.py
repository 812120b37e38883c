"""Parses rule source text into statements, and recovers from syntax errors at statement boundaries."""

import re
from collections.abc import Iterator, Sequence, Set
from functools import cache, lru_cache
from importlib.resources import files
from importlib.util import cache_from_source
from itertools import pairwise
from typing import NamedTuple

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from midas_es.common.messages import Message
from midas_es.engine.diagnostics import Diagnostic, RulesError, create_error
from midas_es.engine.language import nodes
from midas_es.engine.language.decimal_commas import find_decimal_comma
from midas_es.engine.language.parse_context import PARSE_CONTEXT, ParseContext
from midas_es.engine.language.syntax_errors import describe_syntax_error
from midas_es.engine.language.transformer import AstTransformer
from midas_es.engine.symbols import TableNames

MAX_NESTING_DEPTH = 60
_MAX_CACHED_FILE_COUNT = 128  # a program may load the same rules many times
_MAX_SYNTAX_ERROR_COUNT = 100  # per file; the rest of the file is not parsed
# The names of windowed tables are reserved too. Other keywords apply only where the grammar expects them.
RESERVED_WORDS = frozenset(
    {"and", "or", "not", "unless", "yes", "no"}
    | {"when", "then", "because"}
    | {"where", "previous", "last", "since", "before"}
)
_STATEMENT_START_PATTERN = re.compile(
    r"^[^\S\n]*(?:(?:rule|terms|column|weight|let) +(?!(?:and|or|not|in|is)\b)\w|base_rate\b|peers +by\b"
    r"|table +\w+[^\S\n]*(?:#|$))",
    re.MULTILINE | re.IGNORECASE,
)
_DEFINED_NAME_PATTERN = re.compile(r"\b(?:let|conclude|terms|column)\s+(\w+)", re.IGNORECASE)


class ParseResult(NamedTuple):
    """The valid statements of a file, an error for each invalid one, and the names those would define."""

    statements: Sequence[nodes.Statement]
    diagnostics: Sequence[Diagnostic]
    unparsed_names: Set[str]


class _ReservedWordPostLexer(PostLex):
    """Retags NAME tokens that are reserved words or table names."""

    always_accept = ("NAME",)  # so that `order` is lexed as one word, never as `or der`

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        table_names = PARSE_CONTEXT.get().table_names.windowed
        for token in stream:
            if token.type == "NAME" and token.value in RESERVED_WORDS:
                token.type = token.value.upper()
            elif token.type == "NAME" and token.value in table_names:
                token.type = "TABLE"
            yield token


@cache
def _get_parser() -> Lark:
    grammar = files("midas_es.engine.language").joinpath("grammar.lark").read_text("utf-8")
    # The LALR tables are cached beside the bytecode, because any user can write to Lark's default directory.
    cache_path = cache_from_source(__file__) + ".lark"
    return Lark(
        grammar,
        parser="lalr",
        transformer=AstTransformer(),
        postlex=_ReservedWordPostLexer(),
        cache=cache_path,
    )


def is_identifier(word: str, *, table_names: TableNames) -> bool:
    """Return whether a rule can use `word` as a name, given the reserved `table_names`."""
    is_reserved = word in RESERVED_WORDS or word in table_names.windowed
    return not is_reserved and bool(re.fullmatch(r"[^\W\d]\w*", word))


def _check_nesting_depth(statement: nodes.Statement) -> None:
    """Raise if `statement` is too deep for the recursive passes. The traversal is breadth-first."""
    level: list[nodes.Node] = [statement]
    for _ in range(MAX_NESTING_DEPTH):
        if not (level := [child for node in level for child in node.iter_children()]):
            return
    message = Message(
        "syntax.nesting-too-deep",
        "This statement is nested more than {max_depth} deep. Write it more simply.",
        max_depth=MAX_NESTING_DEPTH,
    )
    raise RulesError([create_error("nesting-too-deep", statement.location, message)])


def _parse_statements(text: str, context: ParseContext) -> list[nodes.Statement]:
    """Parse `text`, or raise a `RulesError` with its first error."""
    decimal_comma = find_decimal_comma(text, context)
    with PARSE_CONTEXT.set(context):
        try:
            statements: list[nodes.Statement] = _get_parser().parse(text)  # type: ignore[assignment]
        except (UnexpectedToken, UnexpectedCharacters) as error:
            diagnostics = filter(None, [describe_syntax_error(error, _get_parser()), decimal_comma])
            first = min(diagnostics, key=lambda diagnostic: (diagnostic.range.line, diagnostic.range.column))
            raise RulesError([first]) from None
    if decimal_comma:
        raise RulesError([decimal_comma])
    for statement in statements:
        _check_nesting_depth(statement)
    return statements


@lru_cache(_MAX_CACHED_FILE_COUNT)
def parse_with_recovery(text: str, path: str = "rules", *, table_names: TableNames) -> ParseResult:
    """Parse `text`, the content of `path`, without raising. After an error, resume at the next statement."""
    try:
        return ParseResult(_parse_statements(text, ParseContext(path, text, table_names)), [], set())
    except RulesError as error:
        whole_file_diagnostics = error.diagnostics
    statements: list[nodes.Statement] = []
    diagnostics: list[Diagnostic] = []
    unparsed_names: set[str] = set()
    line_offset = 0
    statement_starts = [match.start() for match in _STATEMENT_START_PATTERN.finditer(text)]
    for start, stop in pairwise([0, *statement_starts, len(text)]):
        chunk = text[start:stop]
        chunk_statements = []
        try:
            if len(diagnostics) < _MAX_SYNTAX_ERROR_COUNT:
                chunk_statements = _parse_statements(
                    chunk, ParseContext(path, text, table_names, line_offset)
                )
        except RulesError as error:
            diagnostics += error.diagnostics
        statements += chunk_statements
        if not chunk_statements:
            unparsed_names.update(_DEFINED_NAME_PATTERN.findall(chunk))
        line_offset += chunk.count("\n")
    return ParseResult(statements, diagnostics or whole_file_diagnostics, unparsed_names)


def parse_rules(text: str, path: str = "rules", *, table_names: TableNames) -> list[nodes.Statement]:
    """Parse `text`, the content of `path`, or raise a `RulesError` with all its syntax errors."""
    result = parse_with_recovery(text, path, table_names=table_names)
    if result.diagnostics:
        raise RulesError(result.diagnostics)
    return list(result.statements)


def parse_expression(text: str, path: str = "condition", *, table_names: TableNames) -> nodes.Expression:
    """Parse `text` as one expression, such as that of `--where`. `path` labels it in a `RulesError`."""
    statements = _parse_statements(f"let it =\n{text}", ParseContext(path, text, table_names, line_offset=-1))
    match statements:
        case [nodes.Let(value=value)]:
            return value
    message = Message("syntax.trailing-statement", "Expected one condition here, and nothing after it.")
    raise RulesError([create_error("unexpected-token", statements[1].location, message)])
