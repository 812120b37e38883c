"""The presentation of a campaign that the terminal and the printed pages share."""

from collections.abc import Iterator, Sequence

from midas_es.campaigns.planner import CampaignPlan
from midas_es.common.messages import Message, PluralMessage

MAX_LISTED_ITEMS = 15  # crews, suspects, and customers whose pending visit expired
# Model-written. It is the same at every stop, because one that followed the rules would reveal the suspects.
CREW_CHECKLIST = (
    Message(
        "checklist.meter", "The meter's number, reading and multiplier against this sheet. Photograph them."
    ),
    Message("checklist.seals", "The seals, cover and terminals. Photograph any damage before touching it."),
    Message(
        "checklist.bypass", "A bypass or a second service cable: clamp the cable, and compare with the meter."
    ),
    Message("checklist.load", "Whether the meter counts under a known load, on each phase. Bring a spare."),
    Message("checklist.use", "Whether the premises are in use, and the appliances in sight fit the bills."),
    Message(
        "checklist.changes", "Ask what has changed, and when: occupants, trade, opening hours, solar panels."
    ),
)
DESK_CHECK_INSTRUCTION = Message(
    "campaign-summary.desk-check-instruction",
    "Check each account in the billing system, and record a confirmed error as `fault`. "
    "Then `--no-desk-check` sends crews to those that are left.",
)


def truncate_list(items: Sequence[str], max_count: int) -> Message | str:
    """Join the first `max_count` of `items`, followed by the number of the others."""
    text = ", ".join(items[:max_count])
    if len(items) <= max_count:
        return text
    return PluralMessage(
        "campaign-summary.truncated-list",
        "{items} and {count:,} more",
        "{items} and {count:,} more",
        items=text,
        count=len(items) - max_count,
    )


def describe_desk_checks(plan: CampaignPlan) -> Message:
    """Return the title of the desk checks of `plan`."""
    return PluralMessage(
        "campaign-summary.desk-checks",
        "{count:,} possible billing error for a desk check",
        "{count:,} possible billing errors for a desk check",
        count=len(plan.desk_checks),
    )


def describe_campaign(plan: CampaignPlan) -> Message:
    """Return the title of `plan`."""
    dates = plan.visits["date"].dt.date
    if dates.nunique() > 1:
        return PluralMessage(
            "campaign-summary.multi-day-title",
            "{count:,} visit planned from {start} to {end}",
            "{count:,} visits planned from {start} to {end}",
            count=len(dates),
            start=dates.min(),
            end=dates.max(),
        )
    return PluralMessage(
        "campaign-summary.title",
        "{count:,} visit planned for {date}",
        "{count:,} visits planned for {date}",
        count=len(plan.visits),
        date=min(dates, default=plan.date),
    )


def iter_campaign_summary(plan: CampaignPlan) -> Iterator[Message]:
    """Yield the paragraphs on whom `plan` includes and excludes, then its warnings."""
    random_count = int((plan.visits["chosen_as"] == "random").sum())
    suspect_count = len(plan.visits) - random_count
    if random_count:
        random_customers = PluralMessage(
            "campaign-summary.random-customers",
            "{count:,} other customer",
            "{count:,} other customers",
            count=random_count,
        )
        yield PluralMessage(
            "campaign-summary.suspects-and-random",
            "{count:,} suspect, by score and energy at stake, and {others} drawn at random.",
            "{count:,} suspects, by score and energy at stake, and {others} drawn at random.",
            count=suspect_count,
            others=random_customers,
        )
    elif suspect_count:
        yield PluralMessage(
            "campaign-summary.suspects",
            "{count:,} suspect, by score and energy at stake.",
            "{count:,} suspects, by score and energy at stake.",
            count=suspect_count,
        )
    elif not plan.exclusion_counts:
        yield Message("campaign-summary.no-suspects", "There is no suspect to visit.")
    if plan.exclusion_counts:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in plan.exclusion_counts.items())
        yield Message("campaign-summary.exclusions", "Suspects left out: {reasons}.", reasons=reasons)
    if expired_ids := plan.expired_pending:
        yield PluralMessage(
            "campaign-summary.expired-visits",
            "Pending visits expired for {count:,} customer, being too old or undated: {ids}.",
            "Pending visits expired for {count:,} customers, being too old or undated: {ids}.",
            count=len(expired_ids),
            ids=truncate_list(expired_ids, MAX_LISTED_ITEMS),
        )
    if plan.undecided_count:
        yield Message(
            "campaign-summary.undecided",
            "Undecided customers, who are not suspects and get no visit: {count:,}. `midas-es "
            "analyze --out` gives the reason for each.",
            count=plan.undecided_count,
        )
    yield from plan.warnings
