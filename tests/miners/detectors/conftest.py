import pytest

import midas_es


@pytest.fixture
def compute_facts(kb):
    """Return a function that computes the fact table, indexed by customer id."""

    def compute_fact_table(bills, names=None, rules="", **options):
        return midas_es.facts(bills, names, kb=kb(rules), **options).set_index("customer_id")

    return compute_fact_table
