"""The abstract syntax tree of the rule language. Equality ignores source locations."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from midas_es.engine.diagnostics import SourceRange
from midas_es.engine.symbols import DataType


@dataclass(frozen=True)
class Node:
    """The base class of all nodes.

    `location` covers an expression, without any parentheses around its first or last operand. For a named
    statement, it covers the name.
    """

    location: SourceRange = field(default=SourceRange(), compare=False, repr=False, kw_only=True)

    def iter_children(self) -> Iterator[Node]:
        """Yield the direct children, in field order."""
        for field_value in vars(self).values():
            if isinstance(field_value, Node):
                yield field_value
            elif isinstance(field_value, tuple):
                yield from (item for item in field_value if isinstance(item, Node))

    def walk_tree(self) -> Iterator[Node]:
        """Yield this node and all its descendants, in preorder."""
        yield self
        for child in self.iter_children():
            yield from child.walk_tree()


class Expression(Node):
    """The base class of nodes that have a value."""


@dataclass(frozen=True)
class NumberLiteral(Expression):
    """A number. For a percentage, `value` is already divided by 100."""

    value: float
    is_percentage: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class StringLiteral(Expression):
    """A text in double quotes, with its escapes resolved."""

    value: str


@dataclass(frozen=True)
class DateLiteral(Expression):
    """A date in ISO format."""

    value: datetime.date


@dataclass(frozen=True)
class BooleanLiteral(Expression):
    """`yes` or `no`."""

    value: bool


LiteralExpression = NumberLiteral | StringLiteral | DateLiteral | BooleanLiteral


@dataclass(frozen=True)
class Name(Expression):
    """A reference to a fact, column, `let` or conclusion."""

    name: str


@dataclass(frozen=True)
class Arithmetic(Expression):
    """`left operator right`, for `+`, `-`, `*` and `/`."""

    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Coalesce(Expression):
    """`value otherwise fallback`."""

    value: Expression
    fallback: Expression


@dataclass(frozen=True)
class Comparison(Expression):
    """`left operator right`, for `=`, `!=`, `<`, `<=`, `>` and `>=`."""

    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class InList(Expression):
    """`value in [choices]`."""

    value: Expression
    choices: tuple[LiteralExpression, ...]


@dataclass(frozen=True)
class LookupEntry(Node):
    """`key: value` in a `Lookup`."""

    key: LiteralExpression
    value: NumberLiteral


@dataclass(frozen=True)
class Lookup(Expression):
    """`lookup key in [entries]`: the value of the first entry that matches `key`, or else missing."""

    key: Expression
    entries: tuple[LookupEntry, ...]


@dataclass(frozen=True)
class Contains(Expression):
    """`value contains [prefixes]`."""

    value: Expression
    prefixes: tuple[str, ...]  # of any word in the text


@dataclass(frozen=True)
class Between(Expression):
    """`value between low and high`, with both bounds included."""

    value: Expression
    low: Expression
    high: Expression


@dataclass(frozen=True)
class IsMissing(Expression):
    """`value is missing`."""

    value: Expression


@dataclass(frozen=True)
class WindowLength(Node):
    """A duration or a row count, such as `6 months`."""

    count: int
    unit: str  # one of TIME_UNITS, or a table name
    is_resolved: bool = field(default=True, compare=False)  # otherwise `unit` is a word as written

    def counts_rows_of(self, table: str) -> bool:
        """Return whether `unit` is the name `table`, with or without its final s."""
        return table in (self.unit, f"{self.unit}s")


TIME_UNITS = ("days", "weeks", "months", "years")


@dataclass(frozen=True)
class Within(Expression):
    """`value within tolerance of reference_date`."""

    value: Expression
    tolerance: WindowLength
    reference_date: Expression


@dataclass(frozen=True)
class And(Expression):
    """The conjunction of `operands`."""

    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Or(Expression):
    """The disjunction of `operands`."""

    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Not(Expression):
    """`not value`, which is unknown if `value` is unknown."""

    value: Expression


@dataclass(frozen=True)
class Unless(Expression):
    """True if `value` is false or unknown. It occurs only among the last operands of an `And`."""

    value: Expression


@dataclass(frozen=True)
class Previous(Expression):
    """`previous value`: the value on the preceding row."""

    value: Expression


@dataclass(frozen=True)
class Changed(Expression):
    """`value changed`: whether it differs from the value on the preceding row."""

    value: Expression


@dataclass(frozen=True)
class Elapsed(Expression):
    """The time since a date, as in `months since contract_start`."""

    unit: str
    since: Expression


@dataclass(frozen=True)
class Window(Node):
    """The bounds of the rows that an aggregate reads."""

    last: WindowLength | None = None
    since: Expression | None = None
    before: WindowLength | Expression | None = None


@dataclass(frozen=True)
class WindowAggregate(Expression):
    """An aggregate over a subject's rows.

    If `table` is None, `value` may be the name of a contextual table, and otherwise the columns that it uses
    determine the table: see `resolve_aggregate`. `service` is the table's qualifier.
    """

    function: str
    value: Expression | None = None
    table: str | None = None
    service: str | None = None
    where: Expression | None = None
    window: Window | None = None


@dataclass(frozen=True)
class OthersWithSame(Node):
    """`others with same column`."""

    column: Name


@dataclass(frozen=True)
class OthersWithin(Node):
    """`others within distance m`. The references to `latitude` and `longitude` are implicit."""

    distance: NumberLiteral  # in meters
    latitude: Name = Name("latitude")
    longitude: Name = Name("longitude")


OthersScope = OthersWithSame | OthersWithin
GroupScope = Name | OthersScope  # a `Name` is the column of `among same`


def list_scope_columns(scope: GroupScope) -> list[Name]:
    """Return the columns that determine the members of `scope`."""
    return [node for node in scope.walk_tree() if isinstance(node, Name)]


@dataclass(frozen=True)
class GroupAggregate(Expression):
    """`function(value among scope where ...)`: an aggregate over subjects."""

    function: str
    value: Expression
    scope: GroupScope
    where: Expression | None = None


@dataclass(frozen=True)
class Call(Expression):
    """A call of a scalar function."""

    function: str
    arguments: tuple[Expression, ...]


SCALAR_FUNCTIONS = ("abs", "log", "round", "sqrt")  # min and max are calls too, when given several values


@dataclass(frozen=True)
class ConcludeAction(Node):
    """`conclude name`."""

    name: str


@dataclass(frozen=True)
class Ramp(Node):
    """`as value goes from start to end`: a fraction that is 0 at `start`, 1 at `end` and linear between."""

    value: Expression
    start: NumberLiteral
    end: NumberLiteral

    @property
    def condition(self) -> Comparison:
        """The test that `value` is past `start`. If `start` equals `end`, the direction is ascending."""
        operator = "<" if self.end.value < self.start.value else ">"
        start = replace(self.start, is_percentage=self.start.is_percentage or self.end.is_percentage)
        return Comparison(operator, self.value, start, location=self.location)


@dataclass(frozen=True)
class PointsAction(Node):
    """`add N points` or, if `points` is negative, `subtract N points`. A `ramp` grades the points."""

    points: float
    ramp: Ramp | None = None


@dataclass(frozen=True)
class VerdictAction(Node):
    """An action that gives one of `VERDICTS`."""

    verdict: str


Action = ConcludeAction | PointsAction | VerdictAction
VERDICTS = ("suspect", "undecided", "clear")  # in descending order of priority


@dataclass(frozen=True)
class Example(Node):
    """A test case of a rule: `example fires with bindings`, or `example silent`."""

    should_fire: bool
    bindings: tuple[Expression, ...] = ()
    expected_points: float | None = None  # from `giving N points`


@dataclass(frozen=True)
class Rule(Node):
    """A named condition with its actions, templates and examples."""

    name: str
    title: str
    condition: Expression
    actions: tuple[Action, ...]
    because: StringLiteral | None = None
    inspect: StringLiteral | None = None
    examples: tuple[Example, ...] = ()
    topic_line_number: int = field(default=0, compare=False, repr=False, kw_only=True)  # for the formatter
    topic: str = ""  # as written; `KnowledgeBase.get_topic` applies the default

    @property
    def ramp(self) -> Ramp | None:
        """The ramp that grades the points, or None if they are fixed."""
        return next((action.ramp for action in self.actions if isinstance(action, PointsAction)), None)

    @property
    def firing_condition(self) -> Expression:
        """The full test for firing: `condition` and, if the rule is graded, the condition of `ramp`."""
        if (ramp := self.ramp) is None:
            return self.condition
        if self.condition == BooleanLiteral(True):
            return ramp.condition
        operands = self.condition.operands if isinstance(self.condition, And) else (self.condition,)
        sorted_operands = sorted((*operands, ramp.condition), key=lambda operand: isinstance(operand, Unless))
        return And(tuple(sorted_operands), location=self.condition.location)

    @property
    def points(self) -> float:
        """The sum of the written points at their full amount, ignoring any fitted weight."""
        return sum(action.points for action in self.actions if isinstance(action, PointsAction))

    @property
    def conclusions(self) -> tuple[str, ...]:
        """The names that the rule concludes."""
        return tuple(action.name for action in self.actions if isinstance(action, ConcludeAction))

    @property
    def verdicts(self) -> tuple[str, ...]:
        """The verdicts that the rule gives."""
        return tuple(action.verdict for action in self.actions if isinstance(action, VerdictAction))


@dataclass(frozen=True)
class Let(Node):
    """`let name = value`: a named expression."""

    name: str
    value: Expression
    description: str = ""


@dataclass(frozen=True)
class Terms(Node):
    """`terms name: phrases`: the phrases of a note category."""

    name: str
    phrases: tuple[str, ...]
    line_numbers: tuple[int, ...] = field(default=(), compare=False)  # of each phrase, for the formatter


@dataclass(frozen=True)
class TableDeclaration(Node):
    """`table name`: a dated table of the user's own."""

    name: str


@dataclass(frozen=True)
class ColumnDeclaration(Node):
    """`column name: data_type in table`."""

    name: str
    data_type: DataType
    table: str
    table_location: SourceRange = field(default=SourceRange(), compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Weight(Node):
    """The fitted points of a rule, with its written points and fingerprint at the time of the fit."""

    name: str
    points: float
    original_points: float | None = None
    fingerprint: str | None = None


@dataclass(frozen=True)
class BaseRate(Node):
    """`base_rate rate`: the loss probability at a score of 0."""

    rate: NumberLiteral


@dataclass(frozen=True)
class PeersDeclaration(Node):
    """`peers by columns`: the columns that define peer groups."""

    columns: tuple[Name, ...]


Statement = Rule | Let | Terms | TableDeclaration | ColumnDeclaration | Weight | BaseRate | PeersDeclaration


def list_referenced_names(node: Node) -> list[str]:
    """Return the distinct names that `node` references, in source order."""
    return list(
        dict.fromkeys(descendant.name for descendant in node.walk_tree() if isinstance(descendant, Name))
    )
