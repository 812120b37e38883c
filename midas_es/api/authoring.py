"""The functions for rule authors: `init`, `facts`, `notes`, `check` and `fmt`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from midas_es.common.errors import InputError
from midas_es.common.files import PathArgument, open_atomic, write_text_atomic
from midas_es.common.messages import Message
from midas_es.engine.diagnostics import RulesError, sort_diagnostics
from midas_es.engine.explanation.examples import run_rule_examples
from midas_es.engine.language.formatter import format_source
from midas_es.engine.language.parser import parse_with_recovery
from midas_es.engine.semantics import analyzer
from midas_es.engine.semantics.analyzer import build_rule_set
from midas_es.engine.semantics.lint import lint_rules
from midas_es.ingestion.formats.discovery import TableSource
from midas_es.ingestion.generic_tables import read_notes
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.notes.lexicon import SOLAR_ONLY_FACT
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table
from midas_es.pipeline.dated_inputs import EVENT_CODES_FILENAME, get_shipped_event_codes
from midas_es.pipeline.options import BillSources, RunOptions, ensure_list
from midas_es.pipeline.rule_loading import (
    find_rule_files,
    load_knowledge_base,
    load_knowledge_base_from_paths,
    read_rule_file,
    read_shipped_rule_files,
    resolve_kb_directory,
)
from midas_es.pipeline.run import prepare_run
from midas_es.pipeline.scoring import compute_run_facts, score_region
from midas_es.results.rule_coverage import (
    CheckResult,
    RegionCheckResult,
    find_missing_columns,
    find_missing_conclusions,
)
from midas_es.workspace.config import CONFIG_FILENAME, CONFIG_TEMPLATE
from midas_es.workspace.inputs import resolve_inputs
lazy from midas_es.api.simulation import simulate, write_simulation
lazy from midas_es.simulation.curves import EXAMPLE_CURVE_CUSTOMER_COUNT, EXAMPLE_CURVE_MONTH_COUNT
lazy from midas_es.simulation.generator import EXAMPLE_PARAMETERS


def init(folder: PathArgument = ".") -> dict[Path, bool]:
    """Write `midas.toml`, rules and synthetic records to `folder`. Return whether each file was written."""
    kb_directory, region_path = Path(folder) / "kb", Path(folder) / "region.csv"
    texts = {kb_directory / name: text for name, text in read_shipped_rule_files().items()}
    texts[Path(folder) / CONFIG_FILENAME] = str(CONFIG_TEMPLATE)
    texts[kb_directory / EVENT_CODES_FILENAME] = get_shipped_event_codes().read_text("utf-8")
    events_path = Path(folder) / "events.csv"
    curves_path, transformers_path = Path(folder) / "curves.csv", Path(folder) / "curves-transformers.csv"
    is_new = {
        path: not path.exists() and not path.is_symlink()
        for path in [*texts, region_path, events_path, curves_path, transformers_path]
    }
    try:
        kb_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            Message(
                "init.cannot-create-directory",
                "Cannot create {path}: {reason}. Choose another directory.",
                path=kb_directory,
                reason=error.strerror,
            )
        ) from error
    for path, text in texts.items():
        if is_new[path]:
            write_text_atomic(path, text)
    if is_new[region_path]:
        write_simulation(
            region_path,
            EXAMPLE_PARAMETERS["customers"],
            EXAMPLE_PARAMETERS["months"],
            EXAMPLE_PARAMETERS["seed"],
        )
    if is_new[events_path]:
        write_text_atomic(
            events_path,
            simulate(**EXAMPLE_PARAMETERS, curves=False).events.to_csv(index=False, lineterminator="\n"),
        )
    curve_region = simulate(EXAMPLE_CURVE_CUSTOMER_COUNT, EXAMPLE_CURVE_MONTH_COUNT, curves=True)
    for path, rows in (curves_path, curve_region.bills), (transformers_path, curve_region.transformers):
        if is_new[path]:
            write_text_atomic(path, rows.to_csv(index=False, lineterminator="\n"))
    return is_new


def load_rule_set(**options: Unpack[RunOptions]) -> analyzer.RuleSet:
    """Load the knowledge base that `options` names, and check it without data."""
    knowledge_base, _ = load_knowledge_base(options)
    return build_rule_set(knowledge_base, build_symbol_table(knowledge_base))


def facts(
    bills: BillSources | None = None, names: Sequence[str] | None = None, **options: Unpack[RunOptions]
) -> pd.DataFrame:
    """Return the facts and `let`s in `names`, or all of them, for each customer in `bills`.

    Without `bills`, it reads the current directory's workspace.
    """
    return compute_run_facts(prepare_run(*resolve_inputs(bills, options)), names)


def notes(
    inspections: TableSource,
    *,
    kb: PathArgument | None = None,
    rules: PathArgument | Sequence[PathArgument] = (),
    columns: PathArgument | None = None,
) -> pd.DataFrame:
    """Return the rows of `inspections` with each note's `categories`, by the terms in `kb` and `rules`."""
    knowledge_base, _ = load_knowledge_base_from_paths(kb, ensure_list(rules))
    if knowledge_base.diagnostics:
        raise RulesError(knowledge_base.diagnostics)
    rows, note_column = read_notes(inspections, columns=None if columns is None else Path(columns))
    categories = np.full(len(rows), "", object)
    for name, has_category in (
        NoteClassifier(knowledge_base.lexicon).classify_notes(rows[note_column].fillna("").tolist()).items()
    ):
        if name != SOLAR_ONLY_FACT:
            categories[has_category] += f"{name} "
    return rows.assign(categories=pd.Series(categories, rows.index, "str").str.strip())


def check(bills: BillSources | None = None, **options: Unpack[RunOptions]) -> CheckResult:
    """Return the lint warnings, the failed examples and, with `bills`, each rule's firing count.

    Raises:
        RulesError: The rules that `options` names have an error.
    """
    knowledge_base, rules_origin = load_knowledge_base(options)
    run = (
        None
        if bills is None
        else prepare_run(bills, options, (knowledge_base, rules_origin), will_score_region=True)
    )
    rule_set = (
        run.context.rule_set if run else build_rule_set(knowledge_base, build_symbol_table(knowledge_base))
    )
    failed_examples, warnings = (
        sort_diagnostics(run_rule_examples(rule_set)),
        sort_diagnostics(lint_rules(rule_set)) + find_missing_conclusions(knowledge_base),
    )
    if run is None:
        if knowledge_base.lexicon:
            NoteClassifier(knowledge_base.lexicon)
        return CheckResult(knowledge_base, rules_origin, failed_examples, warnings, 0, None, None)
    analysis_result = score_region(run).analysis_result
    missing_columns = find_missing_columns(rule_set, run.store.column_types)
    return RegionCheckResult(
        knowledge_base,
        rules_origin,
        failed_examples,
        warnings,
        len(analysis_result.results),
        analysis_result.firing_counts,
        missing_columns,
        analysis_result.metadata,
    )


def fmt(paths: Iterable[PathArgument] = (), *, write: bool = True) -> dict[Path, bool]:
    """Format the rule files in `paths`, and return whether each changes. Only `write` saves the changes.

    If any file has a syntax error, none is written. A file keeps its encoding, BOM and line endings, so a
    misdetected code page does not change its bytes.
    """
    search_paths: list[PathArgument | None] = [*paths] or [resolve_kb_directory(None)]
    if not search_paths[0]:
        raise InputError(
            Message(
                "fmt.no-kb-directory",
                "There is no kb directory here. Name the files to format, or run `midas-es init`.",
            )
        )
    files = {
        file: read_rule_file(file)
        for search_path in filter(None, search_paths)
        for file in find_rule_files(search_path)
    }
    texts = {path: file.text for path, file in files.items()}
    if diagnostics := [
        diagnostic
        for path, text in texts.items()
        for diagnostic in parse_with_recovery(text, str(path), table_names=TABLE_NAMES)[1]
    ]:
        raise RulesError(diagnostics)
    formatted_texts = {path: format_source(text, table_names=TABLE_NAMES) for path, text in texts.items()}
    for path, text in formatted_texts.items():
        if write and text != texts[path]:
            with open_atomic(path.resolve()) as temporary_path:
                temporary_path.write_bytes(files[path].encode_text(text))
    return {path: text != texts[path] for path, text in formatted_texts.items()}
