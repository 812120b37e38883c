import pickle

import pandas as pd

from midas_es.common.messages import PluralMessage
from midas_es.ingestion.cleaning.transformer_readings import read_transformer_readings
from midas_es.ingestion.import_log import ImportLog


def test_import_log_sums_warning_counts_across_partitions():
    import_log = ImportLog()
    for count, header in [(1, "a"), (1, "b"), (0, "c"), (1, "a")]:
        partition_log = ImportLog()
        partition_log.add_warning(
            PluralMessage(
                "test.cells",
                "{count} cell of {header}",
                "{count} cells of {header}",
                count=count,
                header=header,
            )
        )
        import_log.merge_log(pickle.loads(pickle.dumps(partition_log)))
    for _ in range(2):  # Building a report must not change the log.
        assert list(map(str, import_log.build_report().warnings)) == ["2 cells of a", "1 cell of b"]


def test_read_transformer_readings_applies_map_and_own_rejection_reasons(tmp_path):
    map_path = tmp_path / "map.toml"
    map_path.write_text('[columns]\ntransformer_id = "Box"\n[bills]\nkwh = "Flow"\n')
    readings = pd.DataFrame({"Box": ["T1", "T1", None], "date": "2025-01-31", "Flow": [5, 6, 7]})
    dataset = read_transformer_readings(readings, map_path)
    assert dataset.bills["kwh"].tolist() == [6]
    rejected_rows = dataset.import_report.rejected_rows
    assert rejected_rows["reason"].tolist() == ["another bill for the same period", "no customer id"]
    assert [reason.id for reason in dataset.import_report.source_counts[0].rejected_counts] == [
        "rejection.superseded-reading",
        "rejection.no-transformer-id",
    ]
