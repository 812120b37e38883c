import datetime
import random
import shutil
from pathlib import Path

import pytest
from xlsxwriter import Workbook

import midas_es
from midas_es import InputError
from tests.support.workspace import (
    LIST_HEADER,
    dump_history,
    read_stored_rows,
    record_lines,
    store_visits,
    write_list,
)

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released/version_1"
BARE_HEADER = "customer_id,date,result,recovered_kwh"


def write_sheets(rows_by_sheet):
    with Workbook("list.xlsx", {"default_date_format": "mm/dd/yyyy"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return "list.xlsx"


def test_record_twice_changes_nothing():
    store_visits(["A", "B", "C"])
    lines = "A,1,1,2025-10-07,fraud,bypass,900", "B,1,2,2025-10-06,pending,,", "X,,,2025-10-07,clean,,"
    assert record_lines(*lines) == ["new", "pending", "unplanned"]
    dump = dump_history()
    assert (
        record_lines(*lines) == record_lines(*lines, name="copy.csv") == ["unchanged", "pending", "unchanged"]
    )
    assert dump_history() == dump


def test_correction_replaces_result_and_is_reported(cli):
    store_visits(["A"])
    record_lines("A,1,1,2025-10-07,fraud,bypass,900")
    words = cli("record", write_list("A,1,1,2025-10-09,clean,,")).stdout.split()
    assert "result fraud clean" in " ".join(words)
    assert read_stored_rows("date", "result", "note", "recovered_kwh") == [
        ("2025-10-09", "clean", None, None)
    ]


def test_outdated_copy_undoes_correction_only_with_force():
    store_visits(["A"])
    original = "A,1,1,2025-10-07,clean,,"
    record_lines(original)
    assert record_lines("A,1,1,2025-10-08,fraud,,50", name="office.csv") == ["corrected"]
    assert record_lines(original) == ["outdated"]
    assert read_stored_rows("result") == [("fraud",)]
    assert record_lines(original, force=True) == ["corrected"]
    assert read_stored_rows("result") == [("clean",)]


def test_edited_file_undoes_its_own_correction():
    store_visits(["A"])
    outcomes = [record_lines(f"A,1,1,2025-10-07,{result},,") for result in ("clean", "fraud", "clean")]
    assert outcomes == [["new"], ["corrected"], ["corrected"]]


def test_blank_cells_and_pending_rows_erase_nothing():
    store_visits(["A"])
    record_lines("A,1,1,2025-10-07,fraud,bypass,")
    assert record_lines("A,,fraud,700", header=BARE_HEADER, name="office.csv") == ["corrected"]
    assert record_lines("A,1,1,2025-10-07,fraud,bypass,", "A,1,1,2025-10-06,,,") == ["unchanged", "pending"]
    assert read_stored_rows("date", "note", "recovered_kwh") == [("2025-10-07", "bypass", 700)]


def test_second_visit_is_kept_beside_the_first():
    store_visits(["A", "B"])
    lines = "A,1,1,2025-10-14,fraud,,", "A,1,1,2025-10-07,no_access,,", "B,1,2,2025-10-07,no_access,,"
    assert record_lines(*lines) == ["new"] * 3
    assert record_lines(*lines) == ["unchanged"] * 3
    assert record_lines("B,2025-10-20,fault,", header=BARE_HEADER, name="other.csv") == ["unplanned"]
    assert read_stored_rows("result", "chosen_as") == [
        ("no_access", "suspect"),
        ("fraud", "suspect"),
        ("no_access", "suspect"),
        ("fault", "unplanned"),
    ]


def test_late_list_fills_its_own_campaign():
    store_visits(["A"])
    store_visits(["B", "A"], datetime.date(2026, 1, 12))
    record_lines("A,1,1,2026-01-13,clean,,")
    assert read_stored_rows("campaign_date", "result")[:2] == [
        ("2026-01-12", "pending"),
        ("2025-10-06", "clean"),
    ]


def test_list_of_replaced_campaign_keeps_its_selection():
    store_visits(["A", "B", "C"], chosen_as=["random", "suspect", "suspect"])
    assert store_visits(["B", "D"]) == 3
    assert record_lines("A,1,1,2025-10-07,clean,,", "B,1,2,2025-10-07,fraud,,") == ["new", "new"]
    assert read_stored_rows("customer_id", "result", "chosen_as") == [
        ("A", "clean", "random"),
        ("B", "fraud", "suspect"),
        ("D", "pending", "suspect"),
    ]


def test_cancelled_withdraws_visit_and_result():
    store_visits(["A", "B"])
    record_lines("A,1,1,2025-10-07,fraud,,")
    record_lines("A,1,1,2025-10-07,cancelled,,", "B,1,2,2025-10-06,Cancelled,,", "X,,,2025-10-06,cancelled,,")
    assert read_stored_rows("customer_id") == []


@pytest.mark.parametrize(
    ("planned_date", "date_texts", "expected_dates"),
    [
        ("2025-10-06", ["08/10/2025"], ["2025-10-08"]),
        ("2025-08-06", ["08/10/2025"], ["2025-08-10"]),
        ("2025-10-06", ["8.10.25"], ["2025-10-08"]),
        ("2025-10-06", ["10/8/2025 9:30 AM"], ["2025-10-08"]),
        ("2025-10-06", ["45938"], ["2025-10-08"]),
        ("2025-10-06", ["8-oct-25", ""], ["2025-10-08", "2025-10-06"]),
        ("2026-01-01", ["02/01/2026"], ["2026-01-02"]),
        ("2026-01-01", ["02/01/2026", "01/20/2026"], ["2026-02-01", "2026-01-20"]),
        ("2025-10-06", ["10/08/2025", "13/10/2025"], ["2025-10-08", "2025-10-13"]),
    ],
)
def test_planned_date_settles_date_order(planned_date, date_texts, expected_dates):
    store_visits(["A", "B"][: len(date_texts)], datetime.date.fromisoformat(planned_date))
    record_lines(*(f"{'AB'[index]},1,{index + 1},{text},clean,," for index, text in enumerate(date_texts)))
    assert read_stored_rows("date") == [(date,) for date in expected_dates]


def test_record_reads_csv_saved_by_spanish_excel():
    store_visits(["007", "41037712345678", "ab1"])
    lines = [
        LIST_HEADER.replace(",", ";"),
        "7;1;1;08/10/2025;Avería;contador parado, dueño ausente;1.234,5",
        "4,10377E+13;1;2;09/10/2025;FRAUDE;;2.000",
        "AB1;1;3;09/10/2025;sin acceso;;",
        ";;;;;;",
    ]
    Path("list.csv").write_text("\r\n".join(lines), "cp1252")
    midas_es.record("list.csv")
    assert read_stored_rows("customer_id", "result", "recovered_kwh", "note") == [
        ("007", "fault", 1234.5, "contador parado, dueño ausente"),
        ("41037712345678", "fraud", 2000, None),
        ("ab1", "no_access", None, None),
    ]


def test_record_reads_every_sheet_and_swapped_date_cell():
    store_visits(["A", "B"], chosen_as=["random", "suspect"])
    header = ["customer_id", "planned_date", "date", "result", "reading_found", "recovered_kwh"]
    planned_date = datetime.date(2025, 10, 6)
    path = write_sheets(
        {
            "Help": [["Choose a result."]],
            "Empty": [],
            "Desk": [["customer_id", "reason"], ["C", "multiplier"]],
            "Crew 1": [
                ["Crew 1"],
                header,
                ["A", planned_date, datetime.date(2025, 8, 10), "furto", 4512, 1.125],
            ],
            "Crew 2": [[*header, "obs"], ["B", planned_date, "13/10/2025", "nada consta", 0, None, "ok"]],
        }
    )
    assert [warning.id for warning in midas_es.record(path).warnings] == [
        "record.skipped-sheet",
        "record.swapped-date",
    ]
    assert read_stored_rows("date", "result", "reading_found", "recovered_kwh", "chosen_as") == [
        ("2025-10-08", "fraud", 4512, 1.125, "random"),
        ("2025-10-13", "clean", 0, None, "suspect"),
    ]


def test_record_reads_released_visit_lists():
    text = (RELEASED_DIRECTORY / "visits.csv").read_text("utf-8")
    Path("visits.csv").write_text(text.replace('"pending"', '"fraud"', 3), "utf-8")
    shutil.copy(RELEASED_DIRECTORY / "visits.xlsx", "visits.xlsx")
    summary = midas_es.record(["visits.csv", "visits.xlsx"])
    assert [row.outcome for row in summary.rows] == ["unplanned"] * 3 + ["pending"] * 13
    assert set(read_stored_rows("date", "crew", "zone", "chosen_as")) == {
        ("2026-01-01", "1", "Z03", "suspect")
    }


def test_record_uses_result_codes_but_not_format_of_column_map():
    Path("midas.toml").write_text('[inputs]\ncolumns = "map.toml"')
    Path("map.toml").write_text(
        '[format]\nseparator = "|"\ndates = "month-first"\n[values.result]\nfraud = ["F7"]'
    )
    store_visits(["A"])
    record_lines("A,1,1,08/10/2025,F7,,")
    assert read_stored_rows("date", "result") == [("2025-10-08", "fraud")]


@pytest.mark.parametrize(
    ("line", "expected_id"),
    [
        ("B,1,2,2025-10-07,frade,,", "record.unknown-result"),
        (",1,2,2025-10-07,fraud,,", "record.missing-customer"),
        ("B,1,2,2025-10-07,fraud,,much", "record.invalid-quantity"),
        ("B,1,2,2025-10-07,fraud,,-5", "record.invalid-quantity"),
        ("B,1,2,Tuesday,fraud,,", "record.invalid-date"),
        ("B,1,2,2024-10-17,fraud,,", "record.date-far-from-plan"),
        ("X,,,2199-10-17,fraud,,", "record.future-date"),
        ("X,,,08/10/2025,fraud,,", "record.ambiguous-date"),
        ("X,,,,fraud,,", "record.missing-date"),
        ("4.1E+13,1,2,2025-10-07,fraud,,", "record.altered-id"),
        ("A,1,1,2025-10-07,fraud,,", "record.conflicting-rows"),
        ("B,1,2,2025-10-07,fraud,a, b, c,5", "record.malformed-row"),
    ],
)
def test_invalid_row_stores_nothing(line, expected_id):
    store_visits(["A", "B", "C"])
    dump = dump_history()
    paths = [
        write_list("C,1,3,2025-10-07,clean,,", name="valid.csv"),
        write_list("A,1,1,2025-10-07,clean,,", line),
    ]
    with pytest.raises(InputError) as raised:
        midas_es.record(paths)
    (error,) = raised.value.errors
    assert (error.id, error.parameters["location"].parameters) == (
        expected_id,
        {"source": "list.csv", "line": 3},
    )
    assert dump_history() == dump


def test_force_accepts_date_far_from_plan():
    store_visits(["A"])
    assert record_lines("A,1,1,2025-02-17,clean,,", force=True) == ["new"]
    assert read_stored_rows("date", "result") == [("2025-02-17", "clean")]


def test_record_warns_about_cells_that_it_does_not_store():
    store_visits(["A", "B"])
    summary = midas_es.record(write_list("A,1,1,2025-10-07,pending,bypass,", "B,1,2,2025-10-07,clean,,40"))
    assert [warning.id for warning in summary.warnings] == [
        "record.details-without-result",
        "record.energy-without-loss",
    ]
    assert read_stored_rows("recovered_kwh") == [(None,), (None,)]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_export_keeps_texts_and_records_as_unchanged(suffix):
    customer_id, note = "'); DROP TABLE results; --", "=1+1"
    store_visits([customer_id, "B"])
    record_lines(f"{customer_id},1,1,2025-10-07,fraud,{note},5")
    for _ in range(2):  # an export may replace an export
        midas_es.export(path := f"export.{suffix}")
    assert [row.outcome for row in midas_es.record(path).rows] == ["pending", "unchanged"]
    assert read_stored_rows("customer_id", "note")[0] == (customer_id, note)
    with pytest.raises(InputError) as raised:
        midas_es.export("list.csv")
    assert raised.value.message.id == "campaign.completed-visit-file"


@pytest.mark.parametrize("seed", range(3))
def test_partial_copies_in_any_order_give_the_same_history(seed):
    """The same customers are visited each month, with the same crew and stop."""
    rng, customer_ids, paths, expected_rows = random.Random(seed), ["A", "B", "C"], [], []
    for month in (3, 4, 5):
        store_visits(customer_ids, planned_date := datetime.date(2025, month, 1))
        lines = []
        for stop, customer_id in enumerate(customer_ids, 1):
            date, result = (
                planned_date + datetime.timedelta(rng.randrange(14)),
                rng.choice(["fraud", "clean"]),
            )
            lines.append(f"{customer_id},1,{stop},{date},{result},,")
            expected_rows.append((customer_id, str(planned_date), str(date), result))
        paths += [write_list(*rng.sample(lines, count), name=f"{month}-{count}.csv") for count in (1, 3)]
    midas_es.record(rng.sample(paths * 2, 2 * len(paths)))
    assert read_stored_rows("customer_id", "campaign_date", "date", "result") == sorted(expected_rows)
