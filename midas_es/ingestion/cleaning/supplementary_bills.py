"""Adds each supplementary bill to the normal bill of its period."""

import numpy as np
import pandas as pd

from midas_es.common.messages import PluralMessage
from midas_es.ingestion.cleaning.channels import IS_SUPPLEMENTARY_COLUMN
from midas_es.ingestion.import_log import ImportLog
from midas_es.ingestion.mapping.headers import ZONE_COLUMNS
from midas_es.schema.tables import ENERGY_DECIMALS


def merge_supplementary_bills(bills: pd.DataFrame, import_log: ImportLog) -> pd.DataFrame:
    """Return `bills` with each supplement added to the normal bill that covers its last day, if any."""
    is_supplementary = bills[IS_SUPPLEMENTARY_COLUMN].to_numpy()
    if "kwh" not in bills or not is_supplementary.any():
        return bills
    keys = ["customer", *bills.columns.intersection(["meter_id", "register"])]
    periods = pd.DataFrame(
        {
            "register": bills.groupby(keys, dropna=False).ngroup(),
            "period_end": bills["period_end"],
            "row": np.arange(len(bills)),
        }
    ).sort_values("period_end", kind="stable")
    pairs = pd.merge_asof(
        periods[is_supplementary[periods["row"]]],
        periods[(~is_supplementary & bills["kwh"].notna().to_numpy())[periods["row"]]],
        on="period_end",
        by="register",
        direction="forward",
        suffixes=("", "_normal"),
    ).dropna()
    rows, normal_rows = pairs["row"].to_numpy(), pairs["row_normal"].to_numpy(np.int64)
    if "period_start" in bills:
        is_covered = ~(bills["period_start"].to_numpy()[normal_rows] > bills["period_end"].to_numpy()[rows])
        rows, normal_rows = rows[is_covered], normal_rows[is_covered]
    for name in bills.columns.intersection(["kwh", *ZONE_COLUMNS, "kvarh"]):
        energy = bills[name].to_numpy(copy=True)
        np.add.at(energy, normal_rows, np.nan_to_num(energy[rows]))
        energy[normal_rows] = energy[normal_rows].round(ENERGY_DECIMALS)
        bills[name] = energy
    import_log.add_warning(
        PluralMessage(
            "import.supplementary-bills",
            "{count:,} supplementary bill was added to the normal bill of its period.",
            "{count:,} supplementary bills were added to the normal bills of their periods.",
            count=len(rows),
        )
    )
    return bills.drop(index=bills.index[rows]).reset_index(drop=True)
