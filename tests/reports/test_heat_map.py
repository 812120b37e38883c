import datetime

from midas_es.reports.html.heat_map import compute_heat_map_geometry
from midas_es.reports.terminal.heat_map import render_heat_map
from midas_es.results.hourly_curve import HourlyCurve

DAILY_KW = [None, -1, 0, 1, 1, 8]
CURVE = HourlyCurve(
    datetime.date(2024, 1, 1), tuple((kw,) * 24 for kw in DAILY_KW), datetime.date(2024, 1, 3)
)


def test_render_heat_map_distinguishes_missing_export_and_zero():
    lines = render_heat_map(CURVE, ascii_only=True)
    assert [lines[2], lines[9], lines[10]] == ["   0:00|?-0..#", "  21:00|?-0..#", "          ^"]
    assert render_heat_map(None) == []


def test_compute_heat_map_geometry_merges_runs_of_days():
    geometry = compute_heat_map_geometry(CURVE)
    first_hours = [
        (label.id.removeprefix("heat-map."), path.split("M")[1]) for _, path, label in geometry.layers
    ]
    assert first_hours == [
        ("missing", "0 0.5m0 0h1"),
        ("export", "0 0.5m1 0h1"),
        ("zero", "0 0.5m2 0h1"),
        ("up-to", "0 0.5m3 0h2"),
        ("over", "0 0.5m5 0h1"),
    ]
    assert geometry.step_position == 33.33
