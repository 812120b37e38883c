"""Builds the error for an input without a usable electricity bill."""

from collections import Counter
from collections.abc import Mapping
from operator import attrgetter

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.schema.import_report import ImportReport


def create_no_bills_error(
    report: ImportReport, bill_counts: Mapping[str, int], has_indexes: bool
) -> InputError:
    """Return an error that lists the causes in `report`.

    `bill_counts` has the number of cleaned bills of each other service, and `has_indexes` says whether the
    input has meter indexes.
    """
    bill_sources = [source for source in report.source_counts if source.table == "bills"]
    rejected_counts = sum((Counter(source.rejected_counts) for source in bill_sources), Counter[Message]())
    causes: list[Message] = []
    if rejected_counts:
        counts = [
            Message(
                "import.reason-count", "{reason}: {count:,}", reason=reason, count=rejected_counts[reason]
            )
            for reason in sorted(rejected_counts, key=attrgetter("template"))
        ]
        causes.append(Message("import.rows-rejected", "Rows were set aside ({counts}).", counts=counts))
    if services := [f"{name}: {count:,}" for name, count in sorted(bill_counts.items()) if count]:
        causes.append(
            Message(
                "import.only-other-services",
                "Bills of other services are not analysed without electricity bills ({counts}).",
                counts=services,
            )
        )
    if has_indexes and sum(source.used_count for source in bill_sources) > sum(bill_counts.values()):
        causes.append(
            Message(
                "import.only-first-readings",
                "A meter's first reading gives no bill: the energy needs two readings of one meter.",
            )
        )
    if not causes:
        return InputError(
            Message(
                "import.no-bill-rows",
                "No bills were found: there are no rows below the header. Check the export.",
            )
        )
    return InputError(
        Message("import.no-usable-bills", "No usable bill is left."),
        *causes,
        Message("import.check-export-hint", "Check the export."),
    )
