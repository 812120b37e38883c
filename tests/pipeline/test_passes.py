"""How many passes over all partitions each command makes, and which backend infers an explanation."""

import pytest

import midas_es
from midas_es.common.concurrency import map_bounded
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.pipeline import details, sampling, scoring
from tests.support.partitioning import force_small_partitions

RULES = """
let fall = 1 - mean(daily_kwh, last 3 months) / mean(daily_kwh)
rule alone when fall > median(fall among same transformer_id) + 20% then add 20 points and suspect
rule above_zone when mean(daily_kwh) > median(mean(daily_kwh) among same zone) then add 1 points
"""
MAX_PASS_COUNT = 4


@pytest.fixture
def pass_sizes(monkeypatch):
    """Store the region on disk, and return a list of the partition count of each pass, cleaning included."""
    sizes = []

    def record_pass(task, payloads):
        sizes.append(len(payloads := list(payloads)))
        return map_bounded(task, payloads)

    force_small_partitions(monkeypatch, executor=record_pass)
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 50)
    return sizes


def count_full_passes(pass_sizes):
    assert pass_sizes[0] >= 3
    return pass_sizes.count(pass_sizes[0])


@pytest.fixture(scope="module")
def simulated_region():
    return midas_es.simulate(400, 24, 3)


@pytest.mark.parametrize("has_own_as_of", [False, True])
def test_analyze_with_reports_makes_four_passes(cli, kb, simulated_region, pass_sizes, has_own_as_of):
    simulated_region.bills.to_parquet("bills.parquet")
    simulated_region.transformers.to_parquet("transformers.parquet")
    arguments = ["--transformers", "transformers.parquet", "--out", "out.html", "--out", "out.xlsx"]
    if has_own_as_of:
        customers = simulated_region.truth[["customer_id"]].assign(as_of=["2025-06-01", "2025-12-01"] * 200)
        customers.to_csv("customers.csv", index=False)
        arguments += ["--customers", "customers.csv"]
    result = cli("analyze", "bills.parquet", "--kb", kb(RULES), *arguments)
    assert result.exit_code == 0, result.stderr
    assert count_full_passes(pass_sizes) == MAX_PASS_COUNT


@pytest.mark.parametrize(
    ("command", "arguments", "expected_count"),
    [
        ("explain", ["C00007", "--why-not", "alone"], 3),
        ("campaign", ["--visits", 5, "--out", "out.csv"], MAX_PASS_COUNT),
        ("mine", ["--method", "tree", "--max-rules", 1, "--out", "out.rules"], MAX_PASS_COUNT),
        ("evaluate", [], MAX_PASS_COUNT),
    ],
)
def test_command_makes_expected_pass_count(
    cli, kb, simulated_region, pass_sizes, command, arguments, expected_count
):
    simulated_region.bills.to_parquet("bills.parquet")
    inspections = simulated_region.truth[["customer_id"]].head(30)
    inspections.assign(date="2025-10-01", result=["fraud", "clean"] * 15).to_csv("visits.csv", index=False)
    result = cli(command, "bills.parquet", *arguments, "--kb", kb(RULES), "--inspections", "visits.csv")
    assert result.exit_code == 0, result.stderr
    assert count_full_passes(pass_sizes) == expected_count


def test_retained_top_customers_have_the_details_of_the_full_store(
    kb, simulated_region, pass_sizes, monkeypatch
):
    monkeypatch.setattr("midas_es.api.analysis.MAX_DETAILED_CUSTOMERS", 10)
    monkeypatch.setattr(scoring, "_MAX_BUFFERED_PARTITION_COUNT", 1)
    analysis = midas_es.analyze(simulated_region.bills, kb=kb(RULES))
    customer_ids, pass_count = analysis.results["customer_id"], len(pass_sizes)
    retained_details = analysis.get_customer_details(customer_ids.head(10))
    assert len(pass_sizes) == pass_count
    assert analysis.get_customer_details(customer_ids.head(11))[:10] == retained_details
    assert len(pass_sizes) == pass_count + 1


@pytest.mark.parametrize(
    ("command", "arguments", "expected_session_count"),
    [("analyze", ["--top", 3], 1), ("explain", ["C00007", "--why-not", "alone"], 2)],
)
def test_terminal_explanation_is_inferred_by_experta(
    cli, kb, simulated_region, monkeypatch, command, arguments, expected_session_count
):
    sessions = []
    build_details, trace_conditions = details.build_details_from_inference, details.trace_conditions

    def record_details(inference, *arguments):
        sessions.append(inference.session)
        return build_details(inference, *arguments)

    def record_trace(session, *arguments):
        sessions.append(session)
        return trace_conditions(session, *arguments)

    monkeypatch.setattr(details, "build_details_from_inference", record_details)
    monkeypatch.setattr(details, "trace_conditions", record_trace)
    simulated_region.bills.to_parquet("bills.parquet")
    result = cli(command, "bills.parquet", *arguments, "--kb", kb(RULES))
    assert result.exit_code == 0, result.stderr
    assert len(sessions) == expected_session_count
    for session in sessions:
        assert any(value is evaluate_gates_per_subject for value in vars(session).values())
