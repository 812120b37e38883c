"""Extracts plain values from a `Dataset`, for assertions."""


def format_bill_periods(dataset):
    """Return the first and last day of each bill of `dataset`, in ISO format."""
    bills = dataset.bills
    return [
        f"{start:%Y-%m-%d} {end:%Y-%m-%d}"
        for start, end in zip(bills.period_start, bills.period_end, strict=True)
    ]


def format_period_ends(dataset):
    """Return the last day of each bill of `dataset`, in ISO format."""
    return [f"{end:%Y-%m-%d}" for end in dataset.bills.period_end]


def get_kwh_values(dataset):
    """Return the energy of each bill of `dataset`."""
    return dataset.bills.kwh.tolist()


def get_customer_ids(dataset):
    """Return the customer ids of `dataset`."""
    return dataset.customers.customer_id.tolist()


def get_rejection_reasons(dataset):
    """Return the reason for each rejected line of `dataset`."""
    rejected_rows = dataset.import_report.rejected_rows
    assert len(rejected_rows) == sum(
        source_counts.read_count - source_counts.used_count
        for source_counts in dataset.import_report.source_counts
    )
    return dict(zip(rejected_rows.line, rejected_rows.reason, strict=True)) if len(rejected_rows) else {}


def get_warnings_by_id(dataset):
    """Return the parameters of each import warning of `dataset`, by message id."""
    return {warning.id: warning.parameters for warning in dataset.import_report.warnings}


def serialize_dataset(dataset):
    """Return the CSV lines of each table of `dataset`, for comparison."""
    tables = [dataset.customers, dataset.bills, dataset.inspections, *dataset.other_bills.values()]
    return [table.to_csv().splitlines() for table in tables]
