from midas_es.common.concurrency import map_bounded


def test_map_bounded_keeps_order_and_bounds_prefetch():
    items = iter(range(10))
    results = map_bounded(str, items, max_workers=1)
    assert next(results) == "0"
    assert next(items) == 2
    assert "".join(results) == "13456789"
