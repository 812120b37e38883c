"""Formats a rule file in the canonical layout, and preserves its comments."""

import re
from bisect import bisect_right
from itertools import accumulate
from string import whitespace

from midas_es.engine.language import nodes
from midas_es.engine.language.parser import parse_rules
from midas_es.engine.language.unparser import unparse_statement_lines
from midas_es.engine.symbols import TableNames

_LINE_COMMENT_PATTERN = re.compile(r'((?:[^"#]|"(?:\\.|[^"\\])*")*+)(#.*)')


def format_source(text: str, path: str = "rules", *, table_names: TableNames) -> str:
    """Return `text`, the content of `path`, in the canonical layout. Raise `RulesError` if it is invalid."""
    statements = parse_rules(text, path, table_names=table_names)
    source_lines = text.split("\n")
    code_lines = [
        (statement, index == 0, *line)
        for statement in statements
        for index, line in enumerate(unparse_statement_lines(statement))
    ]
    start_line_numbers = list(accumulate((line for _, _, line, _ in code_lines), max))
    leading_comments: list[list[int]] = [[] for _ in range(len(code_lines) + 1)]
    trailing_comments = [""] * len(code_lines)
    for line_number, line in enumerate(source_lines, 1):
        if match := _LINE_COMMENT_PATTERN.match(line):
            next_index = bisect_right(start_line_numbers, line_number)
            if match[1].strip():
                trailing_comments[max(next_index - 1, 0)] += f"  {match[2].rstrip(whitespace)}"
            else:
                leading_comments[next_index].append(line_number)

    output_lines: list[str] = []

    def add_blank_line(is_needed: bool) -> None:
        if is_needed and output_lines and output_lines[-1]:
            output_lines.append("")

    def follows_blank_line(line_number: int) -> bool:
        return line_number > 1 and not source_lines[line_number - 2].strip()

    def add_comments(line_numbers: list[int], indent: str) -> None:
        for line_number in line_numbers:
            add_blank_line(follows_blank_line(line_number) and not indent)
            output_lines.append(indent + source_lines[line_number - 1].lstrip().rstrip(whitespace))

    follows_rule = False
    for index, (statement, starts_statement, line_number, line) in enumerate(code_lines):
        add_blank_line(starts_statement and (follows_rule or isinstance(statement, nodes.Rule)))
        add_comments(leading_comments[index], "" if starts_statement else "  ")
        add_blank_line(starts_statement and follows_blank_line(line_number))
        output_lines.append(line + trailing_comments[index])
        follows_rule = isinstance(statement, nodes.Rule)
    add_comments(leading_comments[-1], "")
    return "".join(f"{line}\n" for line in output_lines)
