"""A workspace whose campaigns are stored directly, for the tests of the history."""

import datetime
from pathlib import Path

import pandas as pd

import midas_es
from midas_es.workspace.database import read_history, write_history
from midas_es.workspace.visits import store_campaign

HISTORY_PATH = Path("history.sqlite")
PLANNED_DATE = datetime.date(2025, 10, 6)
LIST_HEADER = "customer_id,crew,stop,date,result,note,recovered_kwh"


def store_visits(customer_ids, date=PLANNED_DATE, **columns):
    """Store a campaign on `date`, in which crew 1 visits `customer_ids` in order."""
    defaults = {"crew": 1, "stop": range(1, len(customer_ids) + 1), "chosen_as": "suspect", "rules": "drop"}
    visits = pd.DataFrame({"customer_id": customer_ids, "date": pd.Timestamp(date), **defaults, **columns})
    with write_history(HISTORY_PATH) as connection:
        return store_campaign(connection, date, "checksum", visits)


def write_list(*lines, name="list.csv", header=LIST_HEADER):
    Path(name).write_text("\n".join([header, *lines]) + "\n", "utf-8")
    return name


def record_lines(*lines, force=False, **file_options):
    """Record a visit list with `lines`, and return the outcome of each."""
    return [row.outcome for row in midas_es.record(write_list(*lines, **file_options), force=force).rows]


def read_stored_rows(*names):
    """Return the columns `names` of each visit, sorted by customer and date. Dates are texts."""
    visits = midas_es.export().sort_values(["customer_id", "date"])
    for name in visits.select_dtypes("datetime"):
        visits[name] = visits[name].dt.strftime("%Y-%m-%d")
    return list(map(tuple, visits[list(names)].astype(object).to_numpy(na_value=None)))


def dump_history():
    with read_history(HISTORY_PATH) as connection:
        return list(connection.iterdump())
