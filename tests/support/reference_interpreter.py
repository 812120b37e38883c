"""A reference interpreter for one customer, in plain Python. None is a missing or unknown value."""

import math
import operator
import re
import statistics
from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import groupby

import pandas as pd

from midas_es.engine.language import nodes
from tests.support.reference_detectors import DAYS_PER_MONTH, get_customer_rows, subtract_months

DAYS_PER_UNIT = {"days": 1, "weeks": 7, "months": DAYS_PER_MONTH, "years": 12 * DAYS_PER_MONTH}
EARTH_RADIUS_METERS = 6_371_000
OPERATOR_FUNCTIONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "abs": abs,
    "log": math.log,
    "sqrt": math.sqrt,
    "round": lambda x: math.copysign(int(abs(x) + 0.5), x),
    "min": min,
    "max": max,
}
AGGREGATE_FUNCTIONS = {
    "count": len,
    "distinct": lambda values: len(set(values)),
    "sum": lambda values: sum(values[1:], values[0]),
    "mean": statistics.fmean,
    "median": statistics.median,
    "std": statistics.stdev,
    "min": min,
    "max": max,
    "latest": lambda values: values[-1],
    "earliest": lambda values: values[0],
}


def call_or_none(function, *values):
    """Return `function(*values)`, rounded, or None if a value is missing or the call fails."""
    try:
        result = None if any(value is None for value in values) else function(*values)
    except ArithmeticError, ValueError, IndexError:
        return None
    return round(result, 9) if isinstance(result, float) else result


def evaluate_conjunction(truth_values):
    """Return the three-valued conjunction of `truth_values`."""
    truth_values = list(truth_values)
    return False if False in truth_values else None if None in truth_values else True


def negate_condition(truth_value):
    """Return the three-valued negation of `truth_value`."""
    return None if truth_value is None else not truth_value


def evaluate_between(value, low, high):
    """Return the truth value of `low <= value <= high`."""
    return evaluate_conjunction(
        [call_or_none(operator.ge, value, low), call_or_none(operator.le, value, high)]
    )


def subtract_window_length(day, length, sign=1):
    """Return `day` minus `sign` times `length`."""
    if day is None or length.unit in ("days", "weeks"):
        return day and day - timedelta(sign * length.count * DAYS_PER_UNIT[length.unit])
    return subtract_months(day, sign * length.count * (12 if length.unit == "years" else 1))


def aggregate_conditions(function, truth_values):
    """Apply the aggregate `function` to `truth_values`."""
    known_values = [value for value in truth_values if value is not None]
    runs = [(is_true, len([*run])) for is_true, run in groupby(truth_values)]
    if not known_values and (truth_values or function in ("all", "share")):
        return None
    return {
        "count": lambda: sum(known_values),
        "any": lambda: any(known_values),
        "all": lambda: all(known_values),
        "share": lambda: round(sum(known_values) / len(known_values), 9),
        "in_a_row": lambda: max((length for is_true, length in runs if is_true), default=0),
        "latest_run": lambda: runs[-1][1] if runs and runs[-1][0] else 0,
    }[function]()


def compute_distance_meters(first, second):
    """Return the haversine distance between two (latitude, longitude) pairs, or None if one is invalid."""
    if any(
        None in point or point == (0, 0) or abs(point[0]) > 90 or abs(point[1]) > 180
        for point in (first, second)
    ):
        return None
    latitude, longitude, other_latitude, other_longitude = map(math.radians, (*first, *second))
    haversine = (
        math.sin((other_latitude - latitude) / 2) ** 2
        + math.cos(latitude) * math.cos(other_latitude) * math.sin((other_longitude - longitude) / 2) ** 2
    )
    return 2 * EARTH_RADIUS_METERS * math.asin(math.sqrt(haversine))


class ReferenceInterpreter:
    """The rule language for the customer at `customer_index` of `dataset`, as of `day`.

    `get_region(day)` returns an interpreter for each customer as of `day`. Only `among` needs it.
    """

    def __init__(self, dataset, customer_index, day, get_region=None):
        self.as_of, self.customer_index, self.get_region = day, customer_index, get_region
        self.attributes = get_customer_rows(
            dataset.customers.assign(customer=dataset.customers.index), customer_index
        )[0]
        bills = [
            bill | {"date": bill["period_end"]} for bill in get_customer_rows(dataset.bills, customer_index)
        ]
        inspections = [
            {"recovered_kwh": None, **inspection, "loss": inspection["result"] == "fraud"}
            for inspection in get_customer_rows(dataset.inspections, customer_index)
            if inspection["result"]
        ]
        self.tables = {"bills": bills, "inspections": inspections}
        for name, rows in self.tables.items():
            self.tables[name], latest = [row for row in rows if row["date"] < day], {}
            for row in rows:
                row["previous"], latest[row.get("chain")] = latest.get(row.get("chain")), row
        self.statements, self.score, self._fired_by_rule = [], None, {}

    def get_fact(self, name):
        """Return the value of the score, column, `let` or conclusion `name`."""
        if name == "score":
            return self.score
        if name in self.attributes:
            return (
                None
                if name == "contract_end" and (self.attributes[name] or self.as_of) >= self.as_of
                else self.attributes[name]
            )
        if lets := [
            statement
            for statement in self.statements
            if isinstance(statement, nodes.Let) and statement.name == name
        ]:
            return self.evaluate_expression(lets[0].value)
        if rules := [
            statement
            for statement in self.statements
            if isinstance(statement, nodes.Rule) and name in statement.conclusions
        ]:
            return any(map(self.evaluate_rule, rules))
        return next((bill[name] for bill in self.tables["bills"][::-1] if bill[name] is not None), None)

    def evaluate_expression(self, node, row=None):
        """Return the value of `node`, on `row` if inside a window. Texts are in lower case."""
        value = self._compute_value(node, row)
        return value.lower() if isinstance(value, str) else value

    def _compute_value(self, node, row):
        match node:
            case nodes.DateLiteral(day):
                return pd.Timestamp(day)
            case nodes.NumberLiteral(value) | nodes.StringLiteral(value) | nodes.BooleanLiteral(value):
                return value
            case nodes.Name(name):
                return row[name] if row and name in row else self.get_fact(name)
            case nodes.WindowAggregate():
                return self.evaluate_window_aggregate(node)
            case nodes.GroupAggregate():
                return self.evaluate_group_aggregate(node)
            case nodes.Previous(value):
                return row["previous"] and self.evaluate_expression(value, row["previous"])
            case nodes.Changed(value):
                return self.evaluate_expression(nodes.Comparison("!=", value, nodes.Previous(value)), row)
        operands = [
            self.evaluate_expression(operand, row)
            for operand in node.iter_children()
            if isinstance(operand, nodes.Expression)
        ]
        first, *others = operands
        match node:
            case nodes.And():
                return evaluate_conjunction(operands)
            case nodes.Or():
                return negate_condition(evaluate_conjunction(map(negate_condition, operands)))
            case nodes.Not():
                return negate_condition(first)
            case nodes.Unless():
                return not first
            case nodes.IsMissing():
                return first is None
            case nodes.Coalesce():
                return others[0] if first is None else first
            case nodes.Lookup(_, entries):
                matches = (entry for entry in entries if self.evaluate_expression(entry.key) == first)
                return next((entry.value.value for entry in matches), None)
            case nodes.InList():
                return call_or_none(operator.contains, others, first)
            case nodes.Between():
                return evaluate_between(*operands)
            case nodes.Within(_, length):
                return evaluate_between(
                    first,
                    subtract_window_length(others[0], length),
                    subtract_window_length(others[0], length, -1),
                )
            case nodes.Contains(_, prefixes):
                return first and any(
                    re.search(rf"\b{re.escape(prefix.lower())}", first) for prefix in prefixes
                )
            case nodes.Elapsed(unit):
                return call_or_none(lambda since: (self.as_of - since).days / DAYS_PER_UNIT[unit], first)
            case nodes.Comparison(name) | nodes.Arithmetic(name) | nodes.Call(name):
                return call_or_none(OPERATOR_FUNCTIONS[name], *operands)

    def select_window_rows(self, table, window):
        """Return the rows of `table` in `window`, or None if one of its bounds is unknown."""
        rows, (last, since, before) = self.tables[table], (window.last, window.since, window.before)
        if any(
            isinstance(bound, nodes.Expression) and self.evaluate_expression(bound) is None
            for bound in (since, before)
        ):
            return None
        end = rows[-1]["date"] + timedelta(1) if rows and table == "bills" else self.as_of
        if isinstance(before, nodes.WindowLength) and before.unit == table:
            rows = rows[: -before.count]
            end = rows[-1]["date"] + timedelta(1) if rows else end
        elif before:
            end = (
                subtract_window_length(end, before)
                if isinstance(before, nodes.WindowLength)
                else self.evaluate_expression(before)
            )
            rows = [row for row in rows if row["date"] < end]
        if last:
            rows = (
                rows[-last.count :]
                if last.unit == table
                else [row for row in rows if row["date"] >= subtract_window_length(end, last)]
            )
        return [row for row in rows if not since or row["date"] >= self.evaluate_expression(since)]

    def evaluate_window_aggregate(self, node):
        """Return the value of the aggregate `node`."""
        if (rows := self.select_window_rows(node.table, node.window or nodes.Window())) is None:
            return None
        truth_values = [
            self.evaluate_expression(node.where or nodes.BooleanLiteral(True), row) for row in rows
        ]
        rows = [row for row, truth_value in zip(rows, truth_values, strict=True) if truth_value]
        values = [self.evaluate_expression(node.value, row) if node.value else row["date"] for row in rows]
        counts_conditions = node.function == "count" and (not node.value or is_condition(node.value))
        if counts_conditions or node.function not in (*AGGREGATE_FUNCTIONS, "trend"):
            return aggregate_conditions(node.function, values if node.value else truth_values)
        dated_values = [
            (row["date"].toordinal(), value)
            for row, value in zip(rows, values, strict=True)
            if value is not None
        ]
        if node.function == "trend":
            has_variance = len(dated_values) >= 3 and len({value for _, value in dated_values}) > 1
            return (
                call_or_none(statistics.correlation, *zip(*dated_values, strict=True))
                if has_variance
                else None
            )
        return call_or_none(AGGREGATE_FUNCTIONS[node.function], [value for _, value in dated_values])

    def is_in_scope(self, scope, other):
        """Return whether the interpreter `other` has a valid site, and shares `scope` with this one."""
        site, other_site = (
            tuple(map(subject.evaluate_expression, nodes.list_scope_columns(scope)))
            for subject in (self, other)
        )
        if isinstance(scope, nodes.OthersWithin):
            distance = compute_distance_meters(site, other_site)
            return distance is not None and distance <= scope.distance.value
        is_blank = isinstance(scope, nodes.OthersWithSame) and not any(map(str.isalnum, str(site[0])))
        return site == other_site and site != (None,) and not is_blank

    def evaluate_group_aggregate(self, node):
        """Return the value of the `among` aggregate `node`, whose operands use no `let`."""
        if not self.is_in_scope(node.scope, self):
            return None
        values = [
            other.evaluate_expression(node.value)
            for other in self.get_region(self.as_of)
            if (isinstance(node.scope, nodes.Name) or other.customer_index != self.customer_index)
            and self.is_in_scope(node.scope, other)
            and other.evaluate_expression(node.where or nodes.BooleanLiteral(True))
        ]
        if node.function not in AGGREGATE_FUNCTIONS or (
            node.function == "count" and is_condition(node.value)
        ):
            return aggregate_conditions(node.function, values)
        return call_or_none(
            AGGREGATE_FUNCTIONS[node.function], [value for value in values if value is not None]
        )

    def compute_activation(self, ramp):
        """Return the fraction of the full points that `ramp` gives, which is 1 if it is None."""
        if ramp is None:
            return 1
        value, start, end = map(self.evaluate_expression, (ramp.value, ramp.start, ramp.end))
        if value is None:
            return 0
        return int(value > start) if start == end else min(max((value - start) / (end - start), 0), 1)

    def compute_points(self, rule):
        """Return the points of `rule`, given that it fires."""
        points = Decimal(f"{rule.points * self.compute_activation(rule.ramp):.10f}")
        return points.quantize(Decimal("0.1"), ROUND_HALF_UP) if rule.ramp else points

    def evaluate_rule(self, rule):
        """Return whether `rule` fires."""
        if rule.name not in self._fired_by_rule:
            self._fired_by_rule[rule.name] = bool(
                self.evaluate_expression(rule.condition) and self.compute_activation(rule.ramp)
            )
        return self._fired_by_rule[rule.name]

    def run_inference(self, statements):
        """Run `statements`, and return the names of the rules that fire, the score and the verdict."""
        self.statements, self._fired_by_rule = statements, {}
        rules = [statement for statement in statements if isinstance(statement, nodes.Rule)]
        self.score = float(
            sum(self.compute_points(rule) for rule in rules if rule.points and self.evaluate_rule(rule))
        )
        fired_rules = list(filter(self.evaluate_rule, rules))
        verdicts = {verdict for rule in fired_rules for verdict in rule.verdicts}
        verdict = "suspect" if "suspect" in verdicts else "clear" if verdicts == {"clear"} else "undecided"
        return {rule.name for rule in fired_rules}, self.score, verdict


def is_condition(node):
    """Return whether `node`, an argument of `count`, has the type yes/no."""
    match node:
        case nodes.Coalesce(value) | nodes.Previous(value) | nodes.WindowAggregate("latest", value) if value:
            return is_condition(value)
        case nodes.Name(name) | nodes.WindowAggregate(name):
            return name in ("estimated", "loss", "any", "all")
    return not isinstance(node, nodes.Arithmetic | nodes.Call | nodes.Elapsed | nodes.Lookup)
