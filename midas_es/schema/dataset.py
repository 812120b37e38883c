"""The cleaned tables of a region, as ingestion returns them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from midas_es.schema.import_report import ImportReport


@dataclass(frozen=True)
class Dataset:
    """Tables whose content and order do not depend on the order of the input's rows.

    Numbers are float64, dates datetime64[s], yes/no columns bool or boolean, and texts categorical.
    A column that the input lacks is absent.

    `customers` has a row for every customer of any input, sorted by `customer_id` (a plain string column).
    The other tables reference it by row index, in their integer `customer` column.

    `bills` holds electricity, and `other_bills` each other service. They are sorted by customer,
    `period_end` and `chain`, and always have those, `period_start` and `kwh`. Both days belong to the period.
    `chain` numbers, from 0, the meters or registers that run in parallel for one customer; a meter that
    replaces another continues its chain. The periods of one chain never overlap.

    `inspections` is sorted by customer and `date` (undated rows last), and always has those and `result`.

    `dated_tables` holds the other tables that were supplied, such as `events`, by their name in rule files.
    Each is sorted by customer and `date`, which no row lacks. Every partition has all those of its region.
    """

    customers: pd.DataFrame
    bills: pd.DataFrame
    inspections: pd.DataFrame
    other_bills: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    import_report: ImportReport = field(default_factory=ImportReport)
    dated_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
