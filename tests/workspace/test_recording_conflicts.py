"""Lists that could lose a result, count it twice, or give it to the wrong customer."""

import pytest

import midas_es
from midas_es import InputError
from midas_es.workspace.database import write_history
from tests.support.workspace import (
    HISTORY_PATH,
    dump_history,
    read_stored_rows,
    record_lines,
    store_visits,
    write_list,
)

CREW_HEADER = "customer_id,crew,stop,date,result,planned_date"
DESK_HEADER = "customer_id,date,result,recovered_kwh,planned_date"


@pytest.mark.parametrize(("date_text", "expected_date"), [("08/10/2025", "2025-10-08"), ("", "2025-10-06")])
def test_planned_date_settles_date_of_desk_check(date_text, expected_date):
    record_lines(f"D,{date_text},fault,500,20251006", header=DESK_HEADER)
    assert read_stored_rows("date") == [(expected_date,)]


def test_corrected_date_of_desk_check_replaces_its_result():
    record_lines("D,2025-10-08,fault,500,20251006", header=DESK_HEADER)
    assert record_lines("D,2025-10-09,fault,500,20251006", header=DESK_HEADER) == ["corrected"]
    assert read_stored_rows("date", "recovered_kwh") == [("2025-10-09", 500)]


def test_record_reports_desk_check_as_unplanned_only_for_unknown_id():
    store_visits(["A"])
    with write_history(HISTORY_PATH) as connection:
        connection.execute("INSERT INTO runs VALUES (1, '2025-10-01', '', 'checksum', 2, 0, '')")
        connection.execute("INSERT INTO suspects VALUES (1, 'D', 30, 'wrong_multiplier')")
    lines = [f"{customer_id},2025-10-08,fault,,20251006" for customer_id in "DX"]
    assert record_lines(*lines, header=DESK_HEADER) == ["new", "unplanned"]
    performance = midas_es.performance().result
    assert performance.tables["selections"]["chosen_as"].tolist() == ["suspect", "desk", "unplanned"]
    assert performance.total["losses"].item() == 1


def test_record_rejects_other_id_at_planned_stop_without_force():
    store_visits(["C12"])
    line = "C21,1,1,2025-10-07,fraud,20251006"
    with pytest.raises(InputError) as raised:
        record_lines(line, header=CREW_HEADER)
    (error,) = raised.value.errors
    assert (error.id, list(error.parameters["expected_ids"])) == ("record.unexpected-customer", ["C12"])
    assert read_stored_rows("customer_id", "result") == [("C12", "pending")]
    assert record_lines(line, header=CREW_HEADER, force=True) == ["unplanned"]
    assert record_lines(line, header=CREW_HEADER) == ["unchanged"]


def test_record_accepts_row_copied_for_a_neighbour():
    store_visits(["A"])
    lines = [f"{customer_id},1,1,2025-10-07,fraud,20251006" for customer_id in "AX"]
    assert record_lines(*lines, header=CREW_HEADER) == ["new", "unplanned"]


@pytest.mark.parametrize("step", [1, -1])
def test_no_access_and_later_finding_from_two_files_are_two_visits(step):
    store_visits(["A"])
    paths = [
        write_list("A,1,1,2025-10-07,no_access,,", name="first.csv"),
        write_list("A,1,1,2025-10-14,fraud,,900", name="second.csv"),
    ]
    for path in paths[::step] * 2:
        midas_es.record(path)
    assert read_stored_rows("result", "recovered_kwh", "campaign_date") == [
        ("no_access", None, "2025-10-06"),
        ("fraud", 900, "2025-10-06"),
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_record_rejects_lists_that_contradict_each_other(step):
    store_visits(["A"])
    dump = dump_history()
    paths = [
        write_list(f"A,1,1,2025-10-07,{result},,", name=f"{result}.csv") for result in ("clean", "fraud")
    ]
    with pytest.raises(InputError) as raised:
        midas_es.record(paths[::step])
    assert [error.id for error in raised.value.errors] == ["record.conflicting-lists"]
    assert dump_history() == dump
    midas_es.record("clean.csv")
    midas_es.record(paths[::step])
    assert read_stored_rows("result") == [("fraud",)]


@pytest.mark.parametrize(
    ("date", "expected_ids"), [("2025-11-20", ["record.duplicate-loss"]), ("2026-06-20", [])]
)
def test_record_warns_about_second_loss_near_the_first(date, expected_ids):
    store_visits(["A"])
    record_lines("A,1,1,2025-10-07,fraud,,900")
    summary = midas_es.record(write_list(f"A,,,{date},fraud,,900", name="office.csv"))
    assert [warning.id for warning in summary.warnings] == expected_ids
    record_lines(f"A,,,{date},cancelled,,", name="office.csv")
    assert read_stored_rows("date", "recovered_kwh") == [("2025-10-07", 900)]
