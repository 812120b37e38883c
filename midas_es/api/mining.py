"""The `mine` function, which learns rules, terms or peer attributes from a region."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from midas_es.common.errors import InputError, UsageError, suggest_name
from midas_es.common.files import PathArgument, validate_output_paths, write_text_atomic
from midas_es.common.messages import Message
from midas_es.execution.process_executor import reuse_workers
from midas_es.miners.attributes.peer_attributes import (
    CONSUMPTION_FACT,
    build_peers_file,
    list_candidate_attributes,
)
from midas_es.miners.backtest.metrics import compute_ranking_metrics
from midas_es.miners.rules.export import format_rule_file
from midas_es.miners.rules.provenance import TrainingProvenance
from midas_es.miners.rules.task import DEFAULT_METHOD, MINING_METHODS, MiningTask
from midas_es.miners.rules.training import mine_rules
from midas_es.miners.symbols import list_custom_columns
from midas_es.miners.terms.export import render_proposals
from midas_es.miners.terms.training import propose_terms
from midas_es.pipeline.options import BillSources, RunOptions, ensure_list, list_input_paths
from midas_es.pipeline.rule_loading import (
    load_knowledge_base,
    load_unmined_knowledge_base,
    resolve_kb_directory,
)
from midas_es.pipeline.run import PreparedRun, prepare_run
from midas_es.pipeline.scoring import compute_run_facts
from midas_es.pipeline.suspect_changes import compute_suspect_changes
from midas_es.pipeline.training import TrainingData, collect_labeled_notes, load_training_data
from midas_es.results.mining import MiningSummary, PeerMiningSummary, RuleMiningSummary, TermMiningSummary
from midas_es.results.models import RunMetadata
from midas_es.workspace.inputs import resolve_inputs

ALL_MINING_METHODS = (*MINING_METHODS, "terms", "peers")
_MAX_RULES_LIMIT = 1000


@dataclass(frozen=True)
class MinedRuleFile:
    """The text of a mined `.rules` file, and a summary of what was learned."""

    text: str
    summary: MiningSummary
    metadata: RunMetadata


def validate_mining_options(method: str, max_rules: int | None, allowed_methods: tuple[str, ...]) -> None:
    """Raise `UsageError` unless `method` is one of `allowed_methods` and `max_rules` is in range."""
    if method not in allowed_methods:
        raise UsageError(
            Message(
                "mine.unknown-method",
                "There is no method `{method}` here. Use {methods}.",
                method=method,
                methods=allowed_methods,
            ),
            suggest_name(method, allowed_methods),
        )
    if max_rules is not None and not 1 <= max_rules <= _MAX_RULES_LIMIT:
        raise UsageError(
            Message(
                "mine.max-rules-range",
                "--max-rules must be from 1 to {limit}, not {value}.",
                limit=_MAX_RULES_LIMIT,
                value=max_rules,
            )
        )


def _mine_rule_file(data: TrainingData, task: MiningTask) -> MinedRuleFile:
    run, labels = data.run, data.training_set.labels
    result = mine_rules(data.training_set, task, run.report_progress)
    provenance = TrainingProvenance.from_visits(data.training_set.visits)
    text = format_rule_file(result, task.candidates, task.rule_set, provenance)
    holdout_metrics = suspect_changes = None
    if result.holdout_scores is not None:
        holdout_metrics = compute_ranking_metrics(result.holdout_scores.assign(probability=float("nan")))
        suspect_changes = compute_suspect_changes(run, text)
    summary = RuleMiningSummary(result, len(labels), int(labels.sum()), holdout_metrics, suspect_changes)
    return MinedRuleFile(text, summary, run.metadata)


def _mine_term_file(run: PreparedRun) -> MinedRuleFile:
    notes = collect_labeled_notes(run)
    run.report_progress(Message("progress.mining-terms", "Learning words"))
    result = propose_terms(
        notes["note"].tolist(),
        notes["result"].tolist(),
        run.metadata.knowledge_base.lexicon,
        groups=notes["customer_id"].tolist(),
    )
    return MinedRuleFile(render_proposals(result), TermMiningSummary(result), run.metadata)


def _mine_peer_file(run: PreparedRun) -> MinedRuleFile:
    symbol_table = run.context.rule_set.symbol_table
    facts = compute_run_facts(run, [*list_candidate_attributes(run.profile, symbol_table), CONSUMPTION_FACT])
    text, description = build_peers_file(facts, list_custom_columns(symbol_table))
    return MinedRuleFile(text, PeerMiningSummary(description), run.metadata)


def _reject_second_mined_file(output_path: Path, mined_path: Path, kb_directory: Path | None) -> None:
    if kb_directory and all(
        kb_directory.resolve() in path.resolve().parents for path in (output_path, mined_path)
    ):
        raise InputError(
            Message(
                "mine.second-mined-file",
                "{path} was mined earlier, and a knowledge base holds one mined file. "
                "Replace it with --out {path} --force, or write outside {directory}.",
                path=mined_path,
                directory=kb_directory,
            )
        )


@reuse_workers()
def mine(
    bills: BillSources | None = None,
    out: PathArgument | None = None,
    *,
    method: str = DEFAULT_METHOD,
    max_rules: int | None = None,
    exclude: str | Sequence[str] = (),
    force: bool = False,
    uninspected_clean: bool = False,
    **options: Unpack[RunOptions],
) -> MinedRuleFile:
    """Learn a `.rules` file from `bills` by `method`, and write it to `out`.

    An existing `out` may have been edited, so only `force` replaces it. The other arguments are the options
    of `midas-es mine`.
    """
    validate_mining_options(method, max_rules, ALL_MINING_METHODS)
    bills, options = resolve_inputs(bills, options)
    output_path = None if out is None else Path(out)
    if output_path:
        input_paths = list_input_paths(bills, {**options, "kb": None, "rules": None})
        validate_output_paths([output_path], (".rules",), input_paths)
        if output_path.exists() and not force:
            raise InputError(
                Message(
                    "mine.output-exists",
                    "{path} exists, and may have been edited. Choose another name, or add --force.",
                    path=output_path,
                )
            )
    if exclude and method not in MINING_METHODS:
        raise UsageError(
            Message(
                "mine.exclude-without-rules",
                "--exclude applies to the methods that learn rules, not to `{method}`. Leave it out.",
                method=method,
            )
        )
    if method in MINING_METHODS:
        rules, mined_paths = load_unmined_knowledge_base(options, output_path)
        if output_path and mined_paths:
            _reject_second_mined_file(output_path, mined_paths[0], resolve_kb_directory(options.get("kb")))
        data = load_training_data(
            bills, options, rules, uninspected_clean=uninspected_clean, include_features=True
        )
        mined_file = _mine_rule_file(data, data.create_mining_task(method, max_rules, ensure_list(exclude)))
    else:
        rules = load_knowledge_base(options, [output_path] if output_path else [])
        if method == "terms":
            mined_file = _mine_term_file(prepare_run(bills, options, rules, selector=None))
        else:
            mined_file = _mine_peer_file(prepare_run(bills, options, rules, include_profile=True))
    if output_path:
        write_text_atomic(output_path, mined_file.text)
    return mined_file
