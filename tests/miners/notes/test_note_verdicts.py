"""The effect of a single note on a customer's verdict."""

from tests.support.monthly_customers import analyze_customers, make_customer_bills, make_normal_customers

VERDICT_CASES = {  # note: inspection result, consumption drop, expected verdict
    "fraude": (None, 0, "suspect"),
    "precinto roto": ("pending", 0, "clear"),
    "contador parado": ("pending", 0, "clear"),
    "posible fraude": (None, 0, "clear"),
    "meter possibly stuck": (None, 0, "clear"),
    "local vacio": (None, 0.7, "clear"),
    "local de al lado vacio": (None, 0.7, "suspect"),
    "todo ok": (None, 0.7, "clear"),
    "cliente dice que todo ok": (None, 0.7, "suspect"),
}


def test_verdict_changes_only_for_observed_finding_on_premises():
    customers = {
        note: make_customer_bills(drop=drop, drop_month_count=8)
        for note, (_, drop, _) in VERDICT_CASES.items()
    }
    visits = [(note, 3, result, note) for note, (result, _, _) in VERDICT_CASES.items()]
    verdicts = analyze_customers(customers | make_normal_customers(3), visits)["verdict"]
    assert verdicts[list(VERDICT_CASES)].to_dict() == {
        note: verdict for note, (*_, verdict) in VERDICT_CASES.items()
    }


def test_ambiguous_word_without_electrical_context_leaves_verdict_clear():
    notes = ["enganche del remolque tapa el contador", "puente de piedra", "coche parado", "puente en bornes"]
    customers = {note: make_customer_bills() for note in notes}
    verdicts = analyze_customers(
        customers | make_normal_customers(3), [(note, 3, None, note) for note in notes]
    )["verdict"]
    assert verdicts[notes].tolist() == ["clear", "clear", "clear", "suspect"]
