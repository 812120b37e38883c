"""Prints the output of `facts`, `check` and `notes`."""

from collections.abc import Mapping

import pandas as pd
from rich.console import Console

from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import sanitize_text
from midas_es.engine.explanation.roles import is_starting_rule
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.symbols import Symbol, SymbolTable
from midas_es.miners.facts.registry import DETECTORS
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph
from midas_es.results.rule_coverage import CheckResult

FactEntry = tuple[str, str, str]  # name; kind or unit; description


def _build_fact_entry(name: str, symbol: Symbol, *remarks: Message) -> FactEntry:
    choices = (
        [Message("fact-list.allowed-values", "One of {values}.", values=tuple(symbol.allowed_values))]
        if symbol.allowed_values
        else []
    )
    return name, symbol.unit or symbol.data_type, " ".join(map(str, [symbol.description, *choices, *remarks]))


def _build_detector_entry(name: str) -> FactEntry:
    remarks = [
        Message("fact-list.required-column", "Needs {column}.", column=column)
        for column in DETECTORS[name].required_columns
    ]
    if variants := [variant for variant, detector in DETECTORS.items() if detector.base_fact_name == name]:
        remarks.append(Message("fact-list.variants", "Also {names}.", names=variants))
    return _build_fact_entry(name, DETECTORS[name].symbol, *remarks)


def build_fact_sections(symbol_table: SymbolTable) -> Mapping[Message, list[FactEntry]]:
    """Return the entries of the facts in `symbol_table`, by section title."""
    bills = symbol_table.tables["bills"]
    customers = {
        name: symbol
        for name, symbol in symbol_table.facts.items()
        if name not in bills and name not in DETECTORS
    }
    columns = {
        Message("fact-list.customers", "Columns of customers"): customers,
        Message("fact-list.bills", "Columns of bills (outside a window, the latest value)"): bills,
        Message(
            "fact-list.notes", "Columns of inspections and notes (in a window only)"
        ): symbol_table.tables["notes"],
    }
    detectors = [
        _build_detector_entry(name) for name, detector in DETECTORS.items() if not detector.base_fact_name
    ]
    return {Message("fact-list.detectors", "Detectors"): detectors} | {
        title: [_build_fact_entry(name, symbol) for name, symbol in symbols.items()]
        for title, symbols in columns.items()
    }


def print_facts(console: Console, rule_set: RuleSet) -> None:
    """Print the facts and the `let` definitions that `rule_set` can use."""
    lets = [
        (
            name,
            str(rule_set.type_checker.infer_type(let.value)),
            let.description or unparse_expression(let.value),
        )
        for name, let in rule_set.knowledge_base.lets.items()
    ]
    for title, entries in {
        **build_fact_sections(rule_set.symbol_table),
        Message("fact-list.lets", "Defined by let"): lets,
    }.items():
        print_heading(console, title)
        for name, unit, description in entries:
            print_paragraph(console, f"({unit}) {description}", f"  {name:<23} ")


def print_check_result(console: Console, result: CheckResult) -> None:
    """Print the diagnostics, firing counts and summary of `result`."""
    for diagnostic in (*result.warnings, *result.failed_examples):
        console.print(f"{sanitize_text(str(diagnostic))}\n", soft_wrap=True)
    if result.firing_counts is not None and result.missing_columns is not None:
        rows = [
            (
                name,
                f"{count:,}",
                f"{count / max(result.customer_count, 1):.1%}",
                "" if count else ", ".join(result.missing_columns[name]),
            )
            for name, count in sorted(result.firing_counts.items(), key=lambda pair: (-pair[1], pair[0]))
            if not is_starting_rule(result.knowledge_base.rules[name])
        ]
        numeric_headers = (
            Message("check-summary.firing-count", "Fires"),
            Message("check-summary.share", "Share"),
        )
        headers = (
            Message("check-summary.rule", "Rule"),
            *numeric_headers,
            Message("check-summary.missing-columns", "Silent for want of"),
        )
        console.print(build_table(headers, rows, right_aligned=numeric_headers))
        console.print()
    rules = result.knowledge_base.rules.values()
    example_count = sum(len(rule.examples) for rule in rules)
    print_paragraph(
        console,
        PluralMessage(
            "check-summary.result",
            "{count:,} rule from {origin}: no errors, {warnings}, {examples}.",
            "{count:,} rules from {origin}: no errors, {warnings}, {examples}.",
            count=len(rules),
            origin=result.rules_origin,
            warnings=PluralMessage(
                "check-summary.warnings",
                "{count:,} warning",
                "{count:,} warnings",
                count=len(result.warnings),
            ),
            examples=PluralMessage(
                "check-summary.examples",
                "{passed_count:,} of {count:,} example passed",
                "{passed_count:,} of {count:,} examples passed",
                count=example_count,
                passed_count=example_count - len(result.failed_examples),
            ),
        ),
    )


def print_note_categories(console: Console, categories: pd.Series[str]) -> None:
    """Print the row count of each category in `categories`, which are separated by spaces."""
    counts = (
        categories.str.split()
        .explode()
        .fillna(str(Message("note-summary.no-category", "(none)")))
        .value_counts()
    )
    count_header = Message("note-summary.rows", "Rows")
    console.print(
        build_table(
            (Message("note-summary.category", "Category"), count_header),
            [(str(name), f"{count:,}") for name, count in counts.items()],
            right_aligned=(count_header,),
        )
    )
