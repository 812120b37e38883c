"""Sets up Energizados, a comparable tool, to score the wide table. The argument is its executable.

Its default model is trained on synthetic labels, without hyperparameter search. Only scoring is timed.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ENERGIZADOS_COLUMN_NAMES = {
    "customer_id": "index",
    "activity": "actividad",
    "tariff": "tipo_tarifa",
    "zone": "zona",
    "phases": "nivel_tension",
    "contracted_kw": "material_instalacion",
}


def build_energizados_table(wide_table: pd.DataFrame) -> pd.DataFrame:
    months = wide_table.columns.drop(list(ENERGIZADOS_COLUMN_NAMES))
    month_names = {month: f"{len(months) - index}_anterior" for index, month in enumerate(months)}
    table = wide_table.astype(dict.fromkeys(ENERGIZADOS_COLUMN_NAMES, "str")).rename(
        columns=ENERGIZADOS_COLUMN_NAMES | month_names
    )
    rng, monthly_kwh = np.random.default_rng(0), wide_table[months].to_numpy()
    has_drop = monthly_kwh[:, -3:].mean(1) < 0.7 * monthly_kwh[:, :-3].mean(1)
    return table.assign(
        target=(rng.random(len(table)) < 0.03 + 0.2 * has_drop).astype(int),
        fecha_inspeccion=pd.Timestamp("2016-06-01")
        + pd.to_timedelta(rng.integers(730, size=len(table)), "D"),
    )


if __name__ == "__main__":
    executable, project = sys.argv[1], Path("peer")
    subprocess.run([executable, "init", project, "--yes"], check=True)
    build_energizados_table(pd.read_parquet("wide.parquet")).to_parquet(
        project / "data/raw/sample_dataset.parquet"
    )
    config_path = project / "config/train.yaml"
    config_path.write_text(
        re.sub(r"(hyperparam_search:\s+enabled:) true", r"\1 false", config_path.read_text())
    )
    subprocess.run([executable, "run", "etl,train"], cwd=project, check=True)
