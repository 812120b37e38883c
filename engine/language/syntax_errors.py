"""Converts Lark's exceptions to diagnostics, with hints for authors who are not programmers."""

import re
from collections.abc import Sequence
from functools import reduce

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from midas_es.common.errors import suggest_name
from midas_es.common.messages import Message, MessageSequence
from midas_es.engine.diagnostics import Diagnostic, SourceRange, create_error
from midas_es.engine.language.decimal_commas import NUMBER_FORMAT_HINT
from midas_es.engine.language.parse_context import PARSE_CONTEXT

# Limits on the text that the patterns search, and on the text that a message quotes, in characters.
_MAX_PREFIX_LENGTH = 200
_MAX_SUFFIX_LENGTH = 2000
_MAX_QUOTED_TOKEN_LENGTH = 40

# The code and message of common errors, by a pattern for their line. § marks where the parser stopped.
_ERRORS_BY_PATTERN = {
    r"§[“”„«»'‘’]": (
        "invalid-quote",
        Message("syntax.invalid-quote", 'Put text between straight double quotes, as in "bakery".'),
    ),
    r'§"(\\.|[^"\\])*$': (
        "unterminated-string",
        Message(
            "syntax.unterminated-string", 'This text has no closing quote. End it with " on the same line.'
        ),
    ),
    r"\d§,\d|\d,§\d": ("decimal-comma", NUMBER_FORMAT_HINT),
    r"§\.\d": (
        "invalid-number",
        Message("syntax.leading-point", "Put a zero before the decimal point, as in 0.5."),
    ),
    r"=§=": ("invalid-operator", Message("syntax.equal-operator", "Write a single `=` to compare.")),
    r"=§>|§≥": ("invalid-operator", Message("syntax.at-least-operator", "Write `>=` for at least.")),
    r"=§<|§≤": ("invalid-operator", Message("syntax.at-most-operator", "Write `<=` for at most.")),
    r"<§>|§≠": ("invalid-operator", Message("syntax.not-equal-operator", "Write `!=` for is not.")),
    r"§&": ("invalid-operator", Message("syntax.and-operator", "Write `and`.")),
    r"§\|": ("invalid-operator", Message("syntax.or-operator", "Write `or`.")),
    r"§!(?!=)": ("invalid-operator", Message("syntax.not-operator", "Write `not`.")),
    r"\b(add|subtract)\s+(§(upto|to)\b|up\s+§|[\d.]+\s+points?\s+§as\b)"
    r"|\bup\s+to\s+[\d.]+\s+points?\s+(§|as\s[^§]*§(from|between)\b)|\bgoes\s+(from\s+(\S+\s+(to\s+)?)?)?§": (
        "invalid-graded-points",
        Message(
            "syntax.invalid-graded-points",
            "Write graded points as in `add up to 12 points as fall goes from 20% to 60%`.",
        ),
    ),
    r"\blookup\s+\w+\s+(in\s*(\[[^\]]*)?)?§": (
        "invalid-lookup",
        Message(
            "syntax.invalid-lookup",
            'Give each key a number, as in `lookup zone in ["Z01": 9%, "Z02": 3%] otherwise 5%`.',
        ),
    ),
    r"\bamong\s+(others\s*(with\s+|within\s+([\d.]+\s*)?)?)?§": (
        "invalid-scope",
        Message(
            "syntax.invalid-scope",
            "Write `among same COLUMN`, `among others with same COLUMN` or `among others within 100 m`.",
        ),
    ),
    r"^\s*topic\s*§": (
        "invalid-topic",
        Message("syntax.invalid-topic", 'Put the topic in double quotes, as in `topic "Meter"`.'),
    ),
    r"§;|\bwhen\s*§:|\brule\s+\w+\s*§:": (
        "unexpected-token",
        Message("syntax.extra-punctuation", "No punctuation is needed here. Remove it."),
    ),
    r"/§/|§//": ("invalid-comment", Message("syntax.invalid-comment", "Start a comment with `#`.")),
    r"(?i)\d\s*§(kwh?|kvarh|hours?|days?|months?|years?)\b": (
        "invalid-number",
        Message("syntax.number-with-unit", "Write the number alone, without its unit."),
    ),
    r"[<>]=?\s*[\w.%]+\s*§[<>]": (
        "chained-comparison",
        Message(
            "syntax.chained-comparison", "Compare two values at a time, or write `fall between 10% and 40%`."
        ),
    ),
    r"\b(and|or)\s+§[<>=!]": (
        "missing-operand",
        Message("syntax.missing-operand", "Name the fact again, as in `fall > 10% and fall < 40%`."),
    ),
    r"\bis\s+(not\s+)?§(?!m)": (
        "invalid-operator",
        Message("syntax.is-operator", "`is` goes only with `missing`. To compare, write `=` or `!=`."),
    ),
    r"\bin\s*§[(\"\d]": (
        "invalid-list",
        Message(
            "syntax.invalid-list",
            'Put the choices in square brackets, as in `activity in ["bar", "bakery"]`.',
        ),
    ),
    r"^\s*(rule|let)\s+\w+§-": (
        "invalid-name",
        Message("syntax.hyphen-in-name", "A name cannot contain a hyphen. Join its words with `_`."),
    ),
    r"\(.*[^,\s]\s+§(last|since|before)\b": (
        "missing-comma",
        Message("syntax.missing-comma", "Put a comma before the window: `mean(kwh, last 6 months)`."),
    ),
    r"^\s*§if\b|\brule\s+\w+\s+§if\b": (
        "unexpected-token",
        Message("syntax.if-keyword", "A rule's condition starts with `when`."),
    ),
}
_TERMINAL_DESCRIPTIONS = {
    "DATE": Message("syntax.terminal-date", "a date"),
    "NAME": Message("syntax.terminal-name", "a name"),
    "NUMBER": Message("syntax.terminal-number", "a number"),
    "STRING": Message("syntax.terminal-string", "a text in double quotes"),
}
# The first of these terminals that the parser accepts identifies its state, and replaces the full list.
_EXPECTATIONS_BY_TERMINAL = {
    "PREVIOUS": Message("syntax.expected-value", "a fact, a number, or a text in double quotes"),
    "CONCLUDE": Message(
        "syntax.expected-action",
        "an action: `add N points`, `subtract N points`, `conclude NAME` or a verdict",
    ),
    "WHEN": Message("syntax.expected-when", "`when`"),
    "AS": Message("syntax.expected-ramp", "`as VALUE goes from NUMBER to NUMBER`"),
    "GOES": Message("syntax.expected-ramp-ends", "`goes from NUMBER to NUMBER`"),
    "THEN": Message("syntax.expected-then", "`then`, or more of the condition"),
    "BECAUSE": Message(
        "syntax.expected-clause",
        "`and` with another action, `because`, `inspect`, `example`, or the next `rule` or `let`",
    ),
    "RULE": Message("syntax.expected-statement", "a new `rule`, `let`, `terms`, `column` or `weight`"),
    "RSQB": Message("syntax.expected-list-end", "a comma or the closing bracket `]`"),
    "RPAR": Message("syntax.expected-parenthesis", "the closing bracket `)`"),
}


def join_alternatives(first: Message | str, second: Message | str) -> Message:
    """Return a message that offers `first` or `second`."""
    return Message("syntax.alternatives", "{first} or {second}", first=first, second=second)


def describe_invalid_choice(word: str, choices: Sequence[str]) -> Message:
    """Return the error for `word`, which is none of `choices`, with the closest of them as a hint."""
    message = Message(
        "syntax.invalid-choice",
        "Expected one of {choices} here, but found `{token}`.",
        choices=tuple(choices),
        token=str(word),
    )
    return MessageSequence(message, suggest_name(word, choices))


def _list_keywords(terminals: set[str], parser: Lark) -> list[str]:
    """Return the spelling of those `terminals` that have a fixed one, with TABLE as each table name."""
    literal_terminals = terminals - _TERMINAL_DESCRIPTIONS.keys() - {"TABLE"}
    keywords = [parser.get_terminal(name).pattern.value for name in literal_terminals]
    if "TABLE" in terminals:
        keywords += PARSE_CONTEXT.get().table_names.windowed
    return sorted(keywords)


def _describe_expected_input(terminals: set[str], keywords: list[str]) -> Message | str:
    for name, expectation in _EXPECTATIONS_BY_TERMINAL.items():
        if name in terminals:
            return expectation
    alternatives: list[Message | str] = [f"`{keyword}`" for keyword in keywords]
    alternatives += [description for name, description in _TERMINAL_DESCRIPTIONS.items() if name in terminals]
    return reduce(join_alternatives, alternatives)


def _match_common_error(location: SourceRange) -> Diagnostic | None:
    line, index = location.get_first_line(), location.column - 1
    marked_line = f"{line[:index][-_MAX_PREFIX_LENGTH:]}§{line[index:][:_MAX_SUFFIX_LENGTH]}"
    for pattern, (code, message) in _ERRORS_BY_PATTERN.items():
        if re.search(pattern, marked_line):
            return create_error(code, location, message)
    return None


def describe_syntax_error(error: UnexpectedToken | UnexpectedCharacters, parser: Lark) -> Diagnostic:
    """Return the diagnostic for `error`, which `parser` raised in the current parse context."""
    context = PARSE_CONTEXT.get()
    token_text = str(error.token) if isinstance(error, UnexpectedToken) else error.char
    column = error.column
    if not token_text and isinstance(error, UnexpectedToken):  # end of input: point past the last token
        column = error.token.end_column or 1
    location = context.create_range(error.line, column, len(token_text))
    if location.line < 1:
        message = Message("syntax.empty-condition", "Expected a condition, but there is none.")
        return create_error("unexpected-end", SourceRange(context.path, 1, 1, 1, 1, context.source), message)
    if token_text and (diagnostic := _match_common_error(location)):
        return diagnostic

    terminals = error.interactive_parser.accepts() - {"$END"}  # type: ignore[no-untyped-call]
    keywords = _list_keywords(terminals, parser)
    expected = _describe_expected_input(terminals, keywords)
    if not token_text:
        message = Message(
            "syntax.unexpected-end", "The statement is incomplete. Expected {expected}.", expected=expected
        )
        return create_error("unexpected-end", location, message)
    message = Message(
        "syntax.unexpected-token",
        "Expected {expected}, but found `{token}`.",
        expected=expected,
        token=token_text[:_MAX_QUOTED_TOKEN_LENGTH],
    )
    hint = None if "NAME" in terminals else suggest_name(token_text, filter(str.isalpha, keywords))
    return create_error("unexpected-token", location, MessageSequence(message, hint))
