"""Generates well-typed random rules over the columns of `make_irregular_dataset`."""

import datetime
import random

from midas_es.engine.language import nodes
from midas_es.engine.language.unparser import unparse_statement

NAMES_BY_TABLE_AND_TYPE = {
    None: {
        "number": ["contracted_kw", "kvarh"],
        "text": ["activity", "transformer_id"],
        "date": ["contract_end"],
        "yes/no": ["estimated"],
    },
    "bills": {
        "number": ["kwh", "kvarh", "contracted_kw"],
        "text": ["meter_status"],
        "date": ["period_start"],
        "yes/no": ["estimated"],
    },
    "inspections": {"number": ["recovered_kwh"], "text": ["note"], "date": ["date"], "yes/no": ["loss"]},
}
STRING_LITERALS = ("home", "BAR", "T1", "s5", "S1", "seal broken", "gate", 'a "#" \\ ñ')
AGGREGATES_BY_RESULT_TYPE = {
    "number": [(name, "number") for name in ("sum", "mean", "median", "std", "min", "max", "trend", "latest")]
    + [
        (name, data_type)
        for name in ("count", "share", "in_a_row", "latest_run")
        for data_type in (None, "yes/no")
    ]
    + [("distinct", "text"), ("distinct", "number"), ("count", "number")],
    "text": [("latest", "text"), ("earliest", "text")],
    "date": [("latest", None), ("earliest", None), ("max", "date")],
    "yes/no": [("any", None), ("all", None), ("any", "yes/no"), ("latest", "yes/no")],
}
GROUP_AGGREGATES = [  # function, argument type and result type
    *(
        (name, "number", "number")
        for name in ("sum", "mean", "median", "std", "min", "max", "count", "distinct")
    ),
    *((name, "yes/no", "number") for name in ("count", "share", "distinct")),
    *((name, "yes/no", "yes/no") for name in ("any", "all")),
    ("distinct", "text", "number"),
    ("max", "date", "date"),
]
GROUP_COLUMNS = ("holder_id", "contracted_kw", "meter_status", "estimated", "contract_end")


class RandomRuleGenerator(random.Random):
    """A seeded generator of AST nodes."""

    def generate_optional_value(self, generate_value, probability=0.5):
        """Return `generate_value()` with `probability`, or else None."""
        return generate_value() if self.random() < probability else None

    def generate_literal(self, data_type):
        """Return a literal of `data_type`."""
        return {
            "number": nodes.NumberLiteral(
                self.choice([0, 1, 2, 4.6, 15, 100, -3, 0.07]), self.random() < 0.2
            ),
            "text": nodes.StringLiteral(self.choice(STRING_LITERALS)),
            "date": nodes.DateLiteral(datetime.date(2021, 1, 31) + datetime.timedelta(self.randrange(1000))),
            "yes/no": nodes.BooleanLiteral(self.random() < 0.5),
        }[data_type]

    def generate_window_length(self, table=None):
        """Return a duration, or a count of the rows of `table`."""
        return nodes.WindowLength(
            self.choice([1, 3, 12]), self.choice([*nodes.TIME_UNITS, "months", *[table] * 2 * bool(table)])
        )

    def generate_window_aggregate(self, data_type, depth):
        """Return an aggregate of `data_type` whose operands are at most `depth` deep."""
        function, argument_type = self.choice(AGGREGATES_BY_RESULT_TYPE[data_type])
        table = self.choice(["bills", "bills", "inspections"])
        window = nodes.Window(
            self.generate_optional_value(lambda: self.generate_window_length(table)),
            self.generate_optional_value(lambda: self.generate_expression("date", depth - 1), 0.2),
            self.generate_optional_value(lambda: self.generate_window_length(table))
            or self.generate_optional_value(lambda: self.generate_expression("date", depth - 1), 0.2),
        )
        where = self.generate_optional_value(
            lambda: self.generate_expression("yes/no", depth, table), 0.3 if argument_type else 0.9
        )
        value = argument_type and self.generate_expression(argument_type, depth, table)
        return nodes.WindowAggregate(
            function, value, table, None, where, None if window == nodes.Window() else window
        )

    def generate_group_aggregate(self, function, argument_type, depth):
        """Return `function` over `argument_type` with any scope. Its operands are at most `depth` deep.

        The dataset needs `holder_id`, `latitude` and `longitude` too.
        """
        column = nodes.Name(self.choice(GROUP_COLUMNS))
        within = nodes.OthersWithin(nodes.NumberLiteral(self.choice([0, 60, 100, 250.5])))
        scope = self.choice([column, *[nodes.OthersWithSame(column), within] * 2])
        where = self.generate_optional_value(lambda: self.generate_expression("yes/no", depth), 0.4)
        return nodes.GroupAggregate(function, self.generate_expression(argument_type, depth), scope, where)

    def generate_lookup(self, depth, table=None):
        """Return a lookup whose key is at most `depth` deep. Its entries may repeat a key."""
        key_type = self.choice(["text", "number"])
        entries = tuple(
            nodes.LookupEntry(self.generate_literal(key_type), self.generate_literal("number"))
            for _ in range(self.choice([1, 5, 14]))
        )
        return nodes.Lookup(self.generate_expression(key_type, depth, table), entries)

    def generate_ramp(self, depth):
        """Return a ramp whose value is at most `depth` deep. Its ends may be equal."""
        value = self.generate_expression("number", depth)
        return nodes.Ramp(value, self.generate_literal("number"), self.generate_literal("number"))

    def generate_expression(self, data_type, depth=2, table=None):
        """Return an expression of `data_type`, at most `depth` deep, in a window over `table` if given."""
        if depth <= 0 or self.random() < 0.15:
            return nodes.Name(self.choice(NAMES_BY_TABLE_AND_TYPE[table][data_type]))

        def generate_operand(data_type):
            return self.generate_expression(data_type, depth - 1, table)

        def generate_right_operand(data_type):
            return self.generate_optional_value(
                lambda: self.generate_literal(data_type), 0.6
            ) or generate_operand(data_type)

        any_type = self.choice(list(AGGREGATES_BY_RESULT_TYPE))
        ordered_type = self.choice(["number", "number", "date"])
        generators = [lambda: nodes.Coalesce(generate_operand(data_type), generate_right_operand(data_type))]
        generators += [lambda: self.generate_window_aggregate(data_type, depth - 1)] * (1 if table else 5)
        generators += [lambda: nodes.Previous(generate_operand(data_type))] * bool(table)
        if data_type == "number":
            generators += [
                lambda: nodes.Arithmetic(
                    self.choice("+-*/"), generate_operand(data_type), generate_right_operand(data_type)
                ),
                lambda: nodes.Call(self.choice(nodes.SCALAR_FUNCTIONS), (generate_operand(data_type),)),
                lambda: nodes.Call(
                    self.choice(["min", "max"]),
                    (generate_operand(data_type), generate_right_operand(data_type)),
                ),
                lambda: self.generate_lookup(depth - 1, table),
                lambda: nodes.Elapsed(self.choice(nodes.TIME_UNITS), generate_operand("date")),
            ]
        if data_type == "yes/no":
            generators += [
                lambda: nodes.Comparison(
                    self.choice(["<", "<=", ">", ">="]),
                    generate_operand(ordered_type),
                    generate_right_operand(ordered_type),
                ),
                lambda: nodes.Comparison(
                    self.choice(["=", "!="]), generate_operand(any_type), generate_right_operand(any_type)
                ),
                lambda: nodes.InList(
                    generate_operand(any_type),
                    (self.generate_literal(any_type), self.generate_literal(any_type)),
                ),
                lambda: nodes.Between(
                    generate_operand(ordered_type),
                    generate_right_operand(ordered_type),
                    generate_right_operand(ordered_type),
                ),
                lambda: nodes.Contains(
                    generate_operand("text"), tuple(self.sample(STRING_LITERALS, self.randint(1, 2)))
                ),
                lambda: nodes.Within(
                    generate_operand("date"), self.generate_window_length(), generate_right_operand("date")
                ),
                lambda: nodes.IsMissing(generate_operand(any_type)),
                lambda: self.generate_logical_expression(lambda: generate_operand(data_type), 1),
            ] * 2
            generators += [lambda: nodes.Changed(generate_operand(any_type))] * bool(table)
        return self.choice(generators)()

    def generate_logical_expression(self, generate_predicate, depth):
        """Return `and`, `or`, `not` and `unless` over `generate_predicate()`, at most `depth` deep."""
        if depth <= 0 or self.random() < 0.2:
            return generate_predicate()
        operands = tuple(
            self.generate_logical_expression(generate_predicate, depth - 1)
            for _ in range(self.choice([2, 2, 2, 3, 7]))
        )
        unless_expression = nodes.And(
            (*operands[:2], *(nodes.Unless(operand) for operand in operands[2:] or [generate_predicate()]))
        )
        return self.choice(
            [
                nodes.And(operands),
                nodes.Or(operands),
                nodes.Or(operands),
                nodes.Not(operands[0]),
                nodes.Not(operands[0]),
                unless_expression,
            ]
        )

    def generate_statements(self, rule_count=12, depth=1):
        """Return `rule_count` rules that chain through conclusions and lets, then verdicts on the score."""
        statements, defined_names = [], []

        def generate_predicate():
            return self.generate_optional_value(
                lambda: defined_names and nodes.Name(self.choice(defined_names)), 0.3
            ) or self.generate_expression("yes/no", depth)

        for rule_index in range(rule_count):
            ramp = self.generate_optional_value(lambda: self.generate_ramp(depth), 0.4)
            actions = (
                nodes.ConcludeAction(f"found_{rule_index // 2}"),
                nodes.PointsAction(self.choice([25, 10, 1, 0.5, -15]), ramp),
            )
            because = self.generate_optional_value(
                lambda: nodes.StringLiteral("It has {contracted_kw} kW, # 1.")
            )
            examples = (
                nodes.Example(
                    True,
                    tuple(self.generate_expression("yes/no", 1) for _ in range(self.choice([0, 1, 6]))),
                    self.choice([None, 1, -2.5]),
                ),
            )
            title = self.choice(["", *STRING_LITERALS])
            condition = self.generate_logical_expression(generate_predicate, 2)
            if ramp and self.random() < 0.5:
                condition = nodes.BooleanLiteral(True)
            topic = self.choice(["", *STRING_LITERALS])
            statements.append(
                nodes.Rule(f"rule_{rule_index}", title, condition, actions, because, None, examples, topic)
            )
            if rule_index % 2:
                defined_names.append(actions[0].name)
                statements.append(
                    nodes.Let(
                        f"fact_{rule_index}",
                        self.generate_logical_expression(generate_predicate, 1),
                        self.choice(["", "A fact."]),
                    )
                )
                defined_names.append(f"fact_{rule_index}")
        is_high_score = nodes.Comparison(
            ">=", nodes.Name("score"), nodes.NumberLiteral(self.choice([10, 20, 40]))
        )
        statements.append(nodes.Rule("high", "", is_high_score, (nodes.ConcludeAction("scores_high"),)))
        for verdict in nodes.VERDICTS:
            condition = self.choice([nodes.And, nodes.Or])(
                (generate_predicate(), self.choice([nodes.Name("scores_high"), nodes.Not(is_high_score)]))
            )
            statements.append(nodes.Rule(f"say_{verdict}", "", condition, (nodes.VerdictAction(verdict),)))
        return statements


def unparse_statements(statements):
    """Return the source text of `statements`."""
    return "".join(map(unparse_statement, statements))
