"""The presentation of the campaigns' results that the terminal, the page and the workbook share."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.results.performance import MIN_NEW_CLASS_COUNT, MiningReadiness, PerformanceResult

MetricRow = Mapping[Hashable, Any]

NO_VISITS_MESSAGE = Message(
    "performance.no-visits",
    "The history has no visits yet. Plan some with `midas-es campaign`, and store their results with "
    "`midas-es record`.",
)
HIT_RATE_DEFINITION = Message(
    "performance.hit-rate-definition",
    "The hit rate is the share of losses among the visits that got in. Its range is the 95% interval.",
)
DECLINE_ADVICE = Message(
    "performance.decline-advice",
    "Some fall is normal once the strongest suspects have been visited. Read the crews' notes on the clean "
    "visits before you change a rule.",
)
TABLE_TITLES = {
    "campaigns": Message("performance.campaigns", "By campaign"),
    "selections": Message("performance.selections", "Suspects and random visits"),
    "months": Message("performance.months", "By month"),
    "crews": Message("performance.crews", "By crew"),
    "zones": Message("performance.zones", "By zone"),
    "rules": Message("performance.rules", "By rule"),
}
TABLE_NOTES = {
    "crews": Message(
        "performance.crews-note", "Crews get different areas, so their hit rates do not rank their work."
    ),
    "rules": Message(
        "performance.rules-note", "A suspect's visit counts under each rule that gave it points."
    ),
}
_KEY_HEADERS = {
    "campaigns": Message("performance.campaign", "Campaign"),
    "selections": Message("performance.selection", "Chosen as"),
    "months": Message("performance.month", "Month"),
    "crews": Message("performance.crew", "Crew"),
    "zones": Message("performance.zone", "Zone"),
    "rules": Message("performance.rule", "Rule"),
}
_SELECTION_LABELS = {
    "suspect": Message("performance.suspect", "suspect"),
    "random": Message("performance.random", "random"),
    "desk": Message("performance.desk", "desk check"),
    "unplanned": Message("performance.unplanned", "unplanned"),
}
_COLUMN_HEADERS = {
    "visits": Message("performance.visits", "Visits"),
    "pending": Message("performance.pending", "Pending"),
    "no_access": Message("performance.no-access", "No access"),
    "losses": Message("performance.losses", "Losses"),
    "hit_rate": Message("performance.hit-rate", "Hit rate"),
    "recovered_kwh": Message("performance.recovered-kwh", "kWh recovered"),
    "recovered_money": Message("performance.recovered-money", "Value"),
    "recovered_share": Message("performance.recovered-share", "Of the estimate"),
}


@dataclass(frozen=True)
class MetricTable:
    """One grouping of the visits, formatted for display."""

    name: str
    key_header: Message
    headers: Mapping[str, Message | str]  # by column name
    labels: list[Message | str]  # of the rows
    cells: list[dict[str, str]]  # by column name
    metrics: list[MetricRow]


def _format_share(share: float) -> str:
    return "" if math.isnan(share) else format_value(float(share), "%")


def format_hit_rate(row: MetricRow) -> str:
    """Format the hit rate of `row` with its interval. Without a visit that got in, the text is empty."""
    if math.isnan(row["hit_rate"]):
        return ""
    return f"{row['hit_rate']:.0%} ({row['hit_rate_low'] * 100:.0f}-{row['hit_rate_high']:.0%})"


def format_metrics(row: MetricRow) -> dict[str, str]:
    """Format each displayed column of `row`."""
    estimated_kwh = row["compared_estimated_kwh"]
    amount_names = ("visits", "pending", "no_access", "losses", "recovered_kwh", "recovered_money")
    return {name: format_value(float(row[name]), "0") for name in amount_names} | {
        "hit_rate": format_hit_rate(row),
        "recovered_share": _format_share(row["compared_recovered_kwh"] / estimated_kwh)
        if estimated_kwh
        else "",
    }


def get_total_metrics(result: PerformanceResult) -> MetricRow | None:
    """Return the metrics of all the visits of `result`, or None if there are none."""
    return next(iter(result.total.to_dict("records")), None)


def build_metric_tables(result: PerformanceResult) -> list[MetricTable]:
    """Format the non-empty tables of `result`, without the columns that say nothing about any visit."""
    if (total := get_total_metrics(result)) is None:
        return []
    is_informative = {
        "pending": total["pending"],
        "recovered_kwh": total["recovered_kwh"] > 0,
        "recovered_money": total["recovered_money"] > 0,
        "recovered_share": total["compared_losses"],
    }
    headers: dict[str, Message | str] = {
        name: header for name, header in _COLUMN_HEADERS.items() if is_informative.get(name, True)
    }
    if result.currency and "recovered_money" in headers:
        headers["recovered_money"] = result.currency
    tables = []
    for name in TABLE_TITLES:
        keys, rows = result.tables[name].iloc[:, 0], result.tables[name].to_dict("records")
        labels = [_SELECTION_LABELS[key] if name == "selections" else key for key in keys]
        if rows:
            cells = list(map(format_metrics, rows))
            tables.append(MetricTable(name, _KEY_HEADERS[name], headers, labels, cells, [*rows]))
    return tables


def _iter_energy_sentences(result: PerformanceResult, total: MetricRow) -> Iterator[Message]:
    if total["recovered_money"] > 0:
        yield Message(
            "performance.energy-and-money",
            "Recovered: {kwh:,.0f} kWh, worth {money} at {price:g} a kWh.",
            kwh=total["recovered_kwh"],
            money=f"{total['recovered_money']:,.0f} {result.currency}".strip(),
            price=result.price,
        )
    elif total["recovered_kwh"] > 0:
        yield Message(
            "performance.energy",
            "Recovered: {kwh:,.0f} kWh. Set `price` in midas.toml to see its value.",
            kwh=total["recovered_kwh"],
        )
    if total["losses_without_kwh"]:
        yield PluralMessage(
            "performance.losses-without-energy",
            "{count:,} loss has no `recovered_kwh` yet. Add it to the list, and record that again.",
            "{count:,} losses have no `recovered_kwh` yet. Add it to their lists, and record those again.",
            count=total["losses_without_kwh"],
        )
    if total["compared_estimated_kwh"] > 0:
        yield PluralMessage(
            "performance.estimate",
            "For the {count:,} loss with both figures, {estimated:,.0f} kWh were estimated and "
            "{recovered:,.0f} recovered: {share:.0%} of the estimate.",
            "For the {count:,} losses with both figures, {estimated:,.0f} kWh were estimated and "
            "{recovered:,.0f} recovered: {share:.0%} of the estimate.",
            count=total["compared_losses"],
            estimated=total["compared_estimated_kwh"],
            recovered=total["compared_recovered_kwh"],
            share=total["compared_recovered_kwh"] / total["compared_estimated_kwh"],
        )


def _describe_random_visits(result: PerformanceResult) -> Message | None:
    rows = {
        row["chosen_as"]: row
        for row in result.tables["selections"].to_dict("records")
        if row["losses"] + row["clean"]
    }
    if "suspect" not in rows:
        return None
    if "random" not in rows:
        return Message(
            "performance.no-random-visits",
            "No random visit has a finding yet, so the suspects cannot be compared with other customers.",
        )
    suspects, random = rows["suspect"], rows["random"]
    counts = Message(
        "performance.random-comparison",
        "Losses were found at {suspect_losses:,} of {suspect_visits:,} suspects, and at {random_losses:,} "
        "of {random_visits:,} other customers drawn at random.",
        suspect_losses=suspects["losses"],
        suspect_visits=suspects["losses"] + suspects["clean"],
        random_losses=random["losses"],
        random_visits=random["losses"] + random["clean"],
    )
    conclusion = (
        Message("performance.suspects-better", "The rules do better than chance.")
        if result.are_suspects_better
        else Message("performance.suspects-not-better", "That does not yet show that the rules beat chance.")
    )
    return MessageSequence(counts, conclusion)


def iter_performance_summary(result: PerformanceResult) -> Iterator[Message]:
    """Yield the paragraphs on the totals of `result`, its energy, and its random visits."""
    if (total := get_total_metrics(result)) is None:
        yield NO_VISITS_MESSAGE
        return
    counts = PluralMessage(
        "performance.visit-counts",
        "{count:,} visit: {losses:,} with a loss, {clean:,} clean, {no_access:,} without access and "
        "{pending:,} pending.",
        "{count:,} visits: {losses:,} with a loss, {clean:,} clean, {no_access:,} without access and "
        "{pending:,} pending.",
        count=total["visits"],
        **{name: total[name] for name in ("losses", "clean", "no_access", "pending")},
    )
    rate = format_hit_rate(total)
    yield MessageSequence(
        counts, Message("performance.total-hit-rate", "Hit rate: {rate}.", rate=rate) if rate else None
    )
    if energy_sentences := list(_iter_energy_sentences(result, total)):
        yield MessageSequence(*energy_sentences)
    if comparison := _describe_random_visits(result):
        yield comparison


def iter_rule_declines(result: PerformanceResult) -> Iterator[Message]:
    """Yield a warning for each rule of `result` whose hit rate has fallen, then the advice."""
    for decline in result.declines:
        yield Message(
            "performance.rule-decline",
            "The hit rate of `{rule}` has fallen: {recent_losses:,} of {recent_visits:,} since {start_date}, "
            "against {earlier_losses:,} of {earlier_visits:,} before.",
            **vars(decline),
        )
    if result.declines:
        yield DECLINE_ADVICE


def describe_mining_readiness(mining: MiningReadiness) -> Message:
    """Return whether the results that `mining` counts are enough to mine from."""
    counts = {"losses": mining.new_losses, "clean": mining.new_clean}
    if mining.last_mined_date:
        status = Message(
            "performance.results-since-mining",
            "Visits after {date}, the last that the mined rules learnt from: {losses:,} with a loss and "
            "{clean:,} clean.",
            date=mining.last_mined_date,
            **counts,
        )
    else:
        status = Message(
            "performance.results-without-mining",
            "No mined rules are in use. Visits to learn from: {losses:,} with a loss and {clean:,} clean.",
            **counts,
        )
    if not mining.is_ready:
        advice = Message(
            "performance.mine-later", "Mining is due at {minimum} of each.", minimum=MIN_NEW_CLASS_COUNT
        )
    elif mining.last_mined_date:
        advice = Message(
            "performance.mine-again",
            "That is enough to mine again: run `midas-es mine --force`, with your mined file as --out.",
        )
    else:
        advice = Message(
            "performance.mine-first", "That is enough to mine: run `midas-es mine --out kb/mined.rules`."
        )
    return MessageSequence(status, advice)
