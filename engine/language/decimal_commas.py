"""Finds a comma that the grammar would read as a separator, but that may be inside one number."""

import re
from collections.abc import Sequence
from itertools import pairwise

from midas_es.common.messages import Message, MessageSequence
from midas_es.engine.diagnostics import Diagnostic, create_error
from midas_es.engine.language.parse_context import ParseContext

NUMBER_FORMAT_HINT = Message(
    "syntax.number-format", "Write numbers with a decimal point and no thousands marks, as in 1250.5."
)
_NUMBER_PATTERN = r"[0-9]+(?:\.[0-9]+)?%?"
# A `run` is numbers joined by commas with no space after them. It may continue on the next line.
_TOKEN_PATTERN = re.compile(
    r'"(?:\\.|[^"\\\n])*"?|#.*|[^\W\d]\w*|[0-9]{4}-[0-9]{2}-[0-9]{2}|(?P<open>[(\[])|(?P<close>[)\]])'
    rf"|(?P<run>{_NUMBER_PATTERN}(?:,(?:[^\S\n]*(?:#.*)?\n\s*)?-?{_NUMBER_PATTERN})*)"
)
_RUN_ITEM_PATTERN = re.compile(rf"#.*|({_NUMBER_PATTERN})")
_SINGLE_NUMBER_PATTERN = re.compile(
    r"(?![0-9]{4,},[0-9]{4})(?:0|[1-9][0-9]*),[0-9]+%?"  # 3,45 but not 01,02 or 2024,2025
    r"|[1-9][0-9]{0,2}(?:,[0-9]{3}\.|\.[0-9]{3},)[0-9]+%?"  # 1,250.5 and 1.250,5
)
_TWO_INTEGER_MIN_MAX_PATTERN = re.compile(r"\b(?:min|max)\(-?[0-9]+(,)[0-9]+\)")
NumberMatchPair = tuple[re.Match[str], re.Match[str]]


def find_decimal_comma(text: str, context: ParseContext) -> Diagnostic | None:
    """Return an error for the first ambiguous comma in `text`, a chunk of the file in `context`."""
    if not re.search(r"[0-9],[0-9]", text):
        return None
    separators = {call.start(1) for call in _TWO_INTEGER_MIN_MAX_PATTERN.finditer(text)}
    depth = 0
    for token in _TOKEN_PATTERN.finditer(text):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup != "run":
            continue
        numbers = [item for item in _RUN_ITEM_PATTERN.finditer(text, *token.span()) if item[1]]
        pair = _find_ambiguous_pair(text, numbers, in_brackets=depth > 0)
        if pair and (index := pair[0].end()) not in separators:
            line, column = text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)
            message = _build_hint(pair[0][0], pair[1][0]) if depth > 0 else NUMBER_FORMAT_HINT
            return create_error("decimal-comma", context.create_range(line, column, 1), message)
    return None


def _find_ambiguous_pair(
    text: str, numbers: Sequence[re.Match[str]], in_brackets: bool
) -> NumberMatchPair | None:
    """Return two adjacent `numbers` that may be one. Three or more are a list, unless their digits say no."""
    pairs = list(pairwise(numbers))
    candidates = [
        pair for pair in pairs if _SINGLE_NUMBER_PATTERN.fullmatch(text, pair[0].start(), pair[1].end())
    ]
    is_unspaced = [text[left.end() : right.start()] in (",", ",-") for left, right in pairs]
    is_list = in_brackets and any(map(all, pairwise(is_unspaced)))
    # As a list, 1,5,2,5 would repeat a value.
    has_repeats = len(numbers) % 2 == 0 and any(
        len({number[0] for number in half}) < len(half) for half in (numbers[::2], numbers[1::2])
    )
    for left, right in candidates:
        if not is_list or has_repeats or re.match(r"0[0-9]|.*%", right[0]):
            return left, right
    return None


def _build_hint(left: str, right: str) -> Message:
    has_thousands_mark = "." in left + right or (len(right) == 3 and right.isdigit() and left != "0")
    decimal_hint = Message(
        "syntax.comma-as-decimal",
        "If `{left},{right}` is one number, write `{left}.{right}`.",
        left=left,
        right=right,
    )
    separator_hint = Message(
        "syntax.comma-as-separator", "For two values, add a space: `{left}, {right}`.", left=left, right=right
    )
    return MessageSequence(NUMBER_FORMAT_HINT, None if has_thousands_mark else decimal_hint, separator_hint)
