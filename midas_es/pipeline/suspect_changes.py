"""The pass that compares a region's suspects with and without a mined file."""

from collections import Counter
from dataclasses import replace
from functools import partial

from midas_es.common.messages import Message
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.semantics.analyzer import build_rule_set
from midas_es.engine.semantics.name_resolution import SCORE_NAME
from midas_es.miners.facts.partition import Partition
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table
from midas_es.pipeline.context import EvaluationContext
from midas_es.pipeline.run import PreparedRun
from midas_es.results.mining import SuspectChanges

_MINED_FILE_PATH = "<mined>"


def _count_verdict_pairs(context: EvaluationContext, partition: Partition) -> Counter[tuple[bool, bool]]:
    """Count the customers of `partition` by whether they are suspects before and after mining."""
    evaluator, facts = context.select_subjects(partition)
    after = run_inference(evaluator, evaluate_gates_vectorized)
    rule_set = context.rule_set
    shared_values = {
        expression: values
        for expression, values in evaluator.value_cache.items()
        if not rule_set.find_referenced_names(expression, rule_set.score_dependent_names)
    }
    before = run_inference(
        Evaluator(rule_set, facts, shared_values),
        evaluate_gates_vectorized,
        {SCORE_NAME: after.written_score},
    )
    was_suspect, is_suspect = (inference.verdict == SUSPECT_INDEX for inference in (before, after))
    return Counter(zip(was_suspect.tolist(), is_suspect.tolist(), strict=True))


def compute_suspect_changes(run: PreparedRun, mined_text: str) -> SuspectChanges:
    """Return how the rule file `mined_text` changes the suspects among the customers of `run`."""
    run.report_progress(Message("progress.comparing-suspects", "Comparing the suspects"))
    sources = {**run.metadata.knowledge_base.sources, _MINED_FILE_PATH: mined_text}
    knowledge_base = build_knowledge_base(sources, table_names=TABLE_NAMES)
    rule_set = build_rule_set(knowledge_base, build_symbol_table(knowledge_base, run.store.column_types))
    context = replace(run.build_context(), rule_set=rule_set)
    counts = sum(
        run.store.map_partitions(partial(_count_verdict_pairs, context)), Counter[tuple[bool, bool]]()
    )
    return SuspectChanges(counts.total(), counts[True, True], counts[False, True], counts[True, False])
