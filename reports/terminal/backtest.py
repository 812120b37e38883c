"""Prints a back-test."""

from rich.console import Console

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, PluralMessage
from midas_es.engine.explanation.roles import is_starting_rule
from midas_es.miners.backtest.metrics import IntervalEstimate, RankingMetrics
from midas_es.reports.rule_view import describe_full_points
from midas_es.reports.terminal.analysis import print_run_metadata
from midas_es.reports.terminal.console import build_table, format_label_column, print_heading, print_paragraph
from midas_es.reports.terminal.operating_points import print_operating_points
from midas_es.results.backtest import BacktestResult, BaselineComparison

_GAINS_BAR_WIDTH = 50
_CHANGE_LABEL_WIDTH = 9
_MAX_LISTED_CHANGES = 15  # customers that an edit adds or drops
_CHANGE_LABELS = {
    "added": Message("backtest-summary.added", "Added"),
    "dropped": Message("backtest-summary.dropped", "Dropped"),
}


def _describe_interval(estimate: IntervalEstimate, format_spec: str) -> Message:
    return Message(
        "backtest-summary.interval",
        "{value} ({low} to {high})",
        value=format(estimate.value, format_spec),
        low=format(estimate.low, format_spec),
        high=format(estimate.high, format_spec),
    )


def _format_hit_rate(hit_count: int, visit_count: int) -> Message | str:
    return (
        f"{hit_count / visit_count:.1%}" if visit_count else Message("backtest-summary.no-hit-rate", "none")
    )


def _format_ranking_metrics(metrics: RankingMetrics) -> dict[Message, Message | str]:
    rows: dict[Message, Message | str] = {
        Message("backtest-summary.auc", "AUC"): _describe_interval(metrics.auc, ".3f"),
        Message("backtest-summary.average-precision", "Average precision"): _describe_interval(
            metrics.average_precision, ".3f"
        ),
    }
    for top in metrics.tops:
        share = format_value(top.visits / metrics.inspections, "%")
        hit_rate_label = Message(
            "backtest-summary.top-hit-rate",
            "Hit rate, top {count:,} ({share})",
            count=top.visits,
            share=share,
        )
        lift_label = Message(
            "backtest-summary.top-lift", "Lift, top {count:,} ({share})", count=top.visits, share=share
        )
        rows[hit_rate_label] = _describe_interval(top.hit_rate, ".1%")
        rows[lift_label] = _describe_interval(top.lift, ".1f")
    suspect_count = metrics.tp + metrics.fp
    return rows | {
        Message("backtest-summary.suspects", "Suspects"): f"{suspect_count:,}",
        Message("backtest-summary.suspect-hit-rate", "Hit rate of the suspects"): _format_hit_rate(
            metrics.tp, suspect_count
        ),
    }


def _describe_verdict_changes(comparison: BaselineComparison, change: str) -> Message:
    rows = comparison.verdict_changes[comparison.verdict_changes["change"] == change]
    if rows.empty:
        return Message("backtest-summary.no-changes", "0 suspects.")
    labels = [
        Message("backtest-summary.loss-customer", "{id} (loss)", id=customer_id)
        if has_loss
        else Message("backtest-summary.clean-customer", "{id} (clean)", id=customer_id)
        for customer_id, has_loss in rows[["customer_id", "loss"]].to_numpy()[:_MAX_LISTED_CHANGES]
    ]
    customers: Message | list[Message] = labels
    if unlisted_count := len(rows) - len(labels):
        customers = PluralMessage(
            "backtest-summary.truncated-changes",
            "{customers} and {count:,} more (see --out)",
            "{customers} and {count:,} more (see --out)",
            customers=labels,
            count=unlisted_count,
        )
    return PluralMessage(
        "backtest-summary.changes",
        "{count:,} suspect, of which {loss_count:,} had a loss: {customers}.",
        "{count:,} suspects, of which {loss_count:,} had a loss: {customers}.",
        count=len(rows),
        loss_count=rows["loss"].sum(),
        customers=customers,
    )


def _print_comparison(console: Console, metrics: RankingMetrics, comparison: BaselineComparison) -> None:
    print_heading(
        console, Message("backtest-summary.comparison", "Against {source}", source=comparison.baseline_source)
    )
    print_paragraph(console, comparison.holdout_description)
    baseline_values = _format_ranking_metrics(comparison.metrics)
    rows = [
        (label, baseline_values.get(label, ""), value)
        for label, value in _format_ranking_metrics(metrics).items()
    ]
    console.print(
        build_table(
            ("", Message("backtest-summary.before", "Before"), Message("backtest-summary.now", "Now")), rows
        )
    )
    for change, label in _CHANGE_LABELS.items():
        print_paragraph(
            console,
            _describe_verdict_changes(comparison, change),
            format_label_column(label, _CHANGE_LABEL_WIDTH),
        )


def _print_confusion_matrix(console: Console, metrics: RankingMetrics) -> None:
    print_heading(console, Message("backtest-summary.verdicts", "Verdicts"))
    headers = (Message("backtest-summary.loss", "Loss"), Message("backtest-summary.clean", "Clean"))
    rows = [
        (
            Message("backtest-summary.suspect", "Suspect"),
            Message("backtest-summary.true-positives", "TP {count:,}", count=metrics.tp),
            Message("backtest-summary.false-positives", "FP {count:,}", count=metrics.fp),
        ),
        (
            Message("backtest-summary.not-suspect", "Clear or undecided"),
            Message("backtest-summary.false-negatives", "FN {count:,}", count=metrics.fn),
            Message("backtest-summary.true-negatives", "TN {count:,}", count=metrics.tn),
        ),
    ]
    console.print(build_table(("", *headers), rows, right_aligned=headers))


def _print_gains(console: Console, metrics: RankingMetrics) -> None:
    print_heading(
        console,
        Message("backtest-summary.gains", "Gains: the share of the losses found by a share of the visits"),
    )
    for visit_share, loss_share in metrics.gains:
        bar = ("#" if console.options.ascii_only else "█") * round(loss_share * _GAINS_BAR_WIDTH)
        console.print(f"  {visit_share:>4.0%} |{bar} {loss_share:.0%}")


def _print_calibration(console: Console, metrics: RankingMetrics) -> None:
    print_heading(console, Message("backtest-summary.calibration", "Calibration"))
    if not metrics.calibration:
        print_paragraph(
            console,
            Message(
                "backtest-summary.no-probabilities",
                "There are no probabilities until `midas-es mine` has fitted the points.",
            ),
        )
        return
    headers = (
        Message("backtest-summary.inspections", "Inspections"),
        Message("backtest-summary.predicted", "Predicted"),
        Message("backtest-summary.observed", "Found"),
    )
    rows = [
        (f"{band.visits:,}", f"{band.predicted:.1%}", f"{band.found:.1%}") for band in metrics.calibration
    ]
    console.print(build_table(headers, rows, right_aligned=headers))


def _print_rule_metrics(console: Console, backtest: BacktestResult) -> None:
    print_heading(console, Message("backtest-summary.rules", "Rules"))
    rules = backtest.metadata.knowledge_base.rules
    fired_rules = backtest.rules[backtest.rules["fired"] > 0]
    headers = (
        Message("backtest-summary.points", "Points"),
        Message("backtest-summary.fired", "Fired"),
        Message("backtest-summary.hits", "Hits"),
        Message("backtest-summary.hit-rate", "Hit rate"),
        Message("backtest-summary.lift", "Lift"),
    )
    rows = [
        (
            rule,
            describe_full_points(rules[rule], f"{points:+g}") if points else "",
            f"{count:,}",
            f"{hit_count:,}",
            f"{hit_rate:.1%}",
            f"{lift:.1f}",
        )
        for rule, points, count, hit_count, hit_rate, lift in fired_rules.itertuples(index=False)
        if not is_starting_rule(rules[rule])
    ]
    console.print(
        build_table((Message("backtest-summary.rule", "Rule"), *headers), rows, right_aligned=headers)
    )
    if unfired_count := len(backtest.rules) - len(fired_rules):
        print_paragraph(
            console,
            PluralMessage(
                "backtest-summary.unfired-rules",
                "{count:,} rule never fired.",
                "{count:,} rules never fired.",
                count=unfired_count,
            ),
        )


def print_backtest(console: Console, backtest: BacktestResult) -> None:
    """Print the metrics of `backtest`, and its comparison with a baseline if it has one."""
    metrics = backtest.metrics
    print_run_metadata(console, backtest.metadata, include_date=False)
    print_heading(
        console,
        PluralMessage(
            "backtest-summary.title",
            "{count:,} inspection, {loss_count:,} with a loss ({base_rate})",
            "{count:,} inspections, {loss_count:,} with a loss ({base_rate})",
            count=metrics.inspections,
            loss_count=metrics.losses,
            base_rate=_format_hit_rate(metrics.losses, metrics.inspections),
        ),
    )
    print_paragraph(console, backtest.holdout_description, style="" if backtest.is_held_out else "bold red")
    headers = (
        Message("backtest-summary.metric", "Ranked by score"),
        Message("backtest-summary.estimate", "Figure (95% interval)"),
    )
    console.print(build_table(headers, _format_ranking_metrics(metrics).items()))
    _print_confusion_matrix(console, metrics)
    print_operating_points(console, backtest)
    _print_gains(console, metrics)
    _print_calibration(console, metrics)
    _print_rule_metrics(console, backtest)
    if backtest.baseline_comparison:
        _print_comparison(console, metrics, backtest.baseline_comparison)
