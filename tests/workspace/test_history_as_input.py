from pathlib import Path

import midas_es
from tests.support.sample_district import write_district
from tests.support.workspace import record_lines


def test_column_map_does_not_apply_to_recorded_visits(tmp_path):
    write_district(tmp_path)
    Path("midas.toml").write_text('[inputs]\nbills = "region.csv"\ncolumns = "map.toml"')
    Path("map.toml").write_text('[inspections]\ncustomer_id = "CUPS"\nresult = ""')
    record_lines("007,,,2022-12-05,fraud,,", "steady,,,2022-12-05,clean,,")
    backtest = midas_es.evaluate()
    assert backtest.metrics.inspections == 2
    assert backtest.metadata.import_report.source_counts[-1].source == "history.sqlite"
