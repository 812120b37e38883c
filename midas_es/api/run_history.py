"""Converts an analysis to a stored run, and compares it with an earlier run or with other rules."""

from sqlite3 import Connection

from midas_es.common.messages import Message
from midas_es.engine.evaluation.values import convert_to_date
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language.unparser import unparse_expression
from midas_es.pipeline.options import BillSources, RunOptions
from midas_es.pipeline.run import prepare_run
from midas_es.pipeline.scoring import ScoredRegion, score_region
from midas_es.reports.checksums import compute_knowledge_base_checksum
from midas_es.results.comparison import RunComparison, compare_suspects, summarize_suspects
from midas_es.workspace.runs import StoredRun, read_previous_run, store_rule_files, store_run
from midas_es.workspace.visits import Revision, read_new_findings


def store_scored_region(connection: Connection, region: ScoredRegion, revision: Revision) -> StoredRun:
    """Store the suspects and the rules of `region`, which saw the visits of `revision`."""
    context, knowledge_base = region.run.context, region.run.metadata.knowledge_base
    run = StoredRun(
        convert_to_date(context.default_as_of_day),
        unparse_expression(context.sample_filter) if context.sample_filter else "",
        compute_knowledge_base_checksum(knowledge_base),
        len(region.analysis_result.results),
        revision.last_result_id,
        summarize_suspects(region.analysis_result),
    )
    store_rule_files(connection, run.rules_checksum, knowledge_base.sources)
    store_run(connection, run)
    return run


def compare_with_previous_run(connection: Connection, region: ScoredRegion, run: StoredRun) -> RunComparison:
    """Compare `region`, which is stored as `run`, with the last run on an earlier day."""
    results = region.analysis_result.results
    previous_run = read_previous_run(connection, run.as_of_date, run.sample_filter)
    if previous_run is None:
        return RunComparison(compare_suspects(run.suspects.head(0), results))
    suspects = previous_run.suspects
    if previous_run.sample_filter != run.sample_filter:
        # The customers outside the filter were not scored, so they have not been dropped.
        suspects = suspects[suspects["customer_id"].isin(results["customer_id"])]
    findings = read_new_findings(
        connection, previous_run.last_result_id, previous_run.as_of_date, run.as_of_date
    )
    return RunComparison(
        compare_suspects(suspects, results, findings),
        baseline_date=previous_run.as_of_date,
        have_rules_changed=previous_run.rules_checksum != run.rules_checksum,
    )


def compare_with_rules(
    region: ScoredRegion, rules: tuple[KnowledgeBase, Message], bills: BillSources, options: RunOptions
) -> RunComparison:
    """Compare `region` with the same `bills` and `options` under `rules`: a knowledge base and its origin."""
    (baseline, origin), current = rules, region.run.metadata.knowledge_base
    can_share_store = (baseline.lexicon, baseline.columns) == (current.lexicon, current.columns)
    store = region.run.store if can_share_store else None
    baseline_region = score_region(prepare_run(bills, options, rules, store, will_score_region=True))
    suspects = summarize_suspects(baseline_region.analysis_result)
    return RunComparison(compare_suspects(suspects, region.analysis_result.results), baseline_rules=origin)
