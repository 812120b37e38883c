import sys

import numpy as np
import pytest

from midas_es.ingestion.cleaning.meter_sequences import compute_chain_numbers
from tests.support.dataset_accessors import format_bill_periods


def test_compute_chain_numbers_handles_register_returning_to_reassigned_chain(read_texts):
    dataset = read_texts("""
        id,date,period_months,kwh,meter_id,tariff
        A,2020-01-31,1,10,M1,day
        A,2020-02-29,1,20,M1,day
        A,2020-02-29,1,30,M2,night
        A,2020-03-31,1,40,M2,day
        A,2020-04-30,1,50,M2,night
    """)
    assert dataset.bills.chain.tolist() == [0, 0, 1, 1, 1]


def test_compute_chain_numbers_separates_same_day_bill_without_meter_id(read_texts):
    dataset = read_texts("id,date,kwh,meter_id\nA,2024-01-31,1,M1\nA,2024-02-29,2,M1\nA,2024-02-29,30,\n")
    assert list(zip(dataset.bills.chain, dataset.bills.kwh, strict=True)) == [(0, 1), (0, 2), (1, 30)]
    assert format_bill_periods(dataset)[1:] == ["2024-02-01 2024-02-29"] * 2


def count_traced_lines(day, meter, period_days):
    """Count the lines that `compute_chain_numbers` executes, as a measure of work that needs no clock."""
    line_count = 0

    def count_line(*_):
        nonlocal line_count
        line_count += 1
        return count_line

    zeros, previous_trace = np.zeros(len(day), np.int64), sys.gettrace()
    sys.settrace(count_line)
    try:
        compute_chain_numbers(zeros, day, meter, [zeros], np.full(len(day), period_days))
    finally:
        sys.settrace(previous_trace)
    return line_count


METER_HISTORY_BUILDERS = {  # meter numbers -> day, meter and period_days
    "successive": lambda meters: (meters, meters, 1.0),
    "overlapping": lambda meters: (meters, meters, 1800.0),
    "parallel": lambda meters: (np.repeat([0, 30, 60], len(meters)), np.tile(meters, 3), 30.0),
    "all replaced": lambda meters: (np.repeat([0, 30], len(meters)), np.arange(2 * len(meters)), 30.0),
    "returning": lambda meters: (np.arange(3 * len(meters)), np.tile(meters, 3), 1800.0),
}


@pytest.mark.parametrize("history", METER_HISTORY_BUILDERS)
def test_compute_chain_numbers_is_linear_in_meter_count(history):
    small, large = (
        count_traced_lines(*METER_HISTORY_BUILDERS[history](np.arange(count))) for count in (100, 800)
    )
    assert large < 10 * small
