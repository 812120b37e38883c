"""The CLIPS side of `benchmarks.inference`. It runs in another Python: clipspy has no build for 3.15.

It reads the facts' names, the rules and the rows as JSON, and prints the seconds and each row's firings.
"""

import json
import sys
from time import perf_counter

import clips


def build_clips_engine(fact_names, rules):
    """Return a CLIPS environment for `rules`, and a function that evaluates one row of `fact_names`.

    One call per customer keeps the reset, the assertion, the run and the list of firings in C.
    """
    engine = clips.Environment()
    engine.build(f"(deftemplate customer {' '.join(f'(slot {fact})' for fact in fact_names)})")
    engine.build("(defglobal ?*fired* = (create$))")
    for rule_index, (comparisons, required_conclusions, conclusion) in enumerate(rules):
        slots = " ".join(
            f"({fact} ?{fact}&~nil&:({operator} ?{fact} {threshold}))"
            for fact, operator, threshold in comparisons
        )
        patterns = " ".join(
            f"({name})" if expected else f"(not ({name}))" for name, expected in required_conclusions
        )
        assertion = f"(assert ({conclusion}))" if conclusion else ""
        engine.build(
            f"(defrule r{rule_index} (declare (salience {-rule_index})) (customer {slots}) {patterns} "
            f"=> {assertion} (bind ?*fired* ?*fired* {rule_index}))"
        )
    slots = " ".join(f"({fact} ?{fact})" for fact in fact_names)
    arguments = " ".join(f"?{fact}" for fact in fact_names)
    engine.build(
        f"(deffunction evaluate-row ({arguments}) (reset) (assert (customer {slots})) (run) ?*fired*)"
    )
    return engine, engine.find_function("evaluate-row")


if __name__ == "__main__":
    nil = clips.Symbol("nil")
    fact_names, rules, rows = json.load(sys.stdin, parse_constant=lambda _: nil)
    engine, evaluate_row = build_clips_engine(fact_names, rules)
    start = perf_counter()
    firings = [evaluate_row(*row) for row in rows]
    json.dump([perf_counter() - start, firings], sys.stdout)
