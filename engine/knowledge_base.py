"""Collects the statements of several rule files into one knowledge base."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import PurePath

from midas_es.common.messages import Message, MessageSequence
from midas_es.engine.diagnostics import Diagnostic, SourceRange, create_error
from midas_es.engine.language import nodes
from midas_es.engine.language.parser import parse_with_recovery
from midas_es.engine.language.syntax_errors import describe_invalid_choice
from midas_es.engine.language.unparser import unparse_expression, unparse_number, unparse_ramp
from midas_es.engine.mined_files import is_mined_source
from midas_es.engine.symbols import TableNames

_FINGERPRINT_LENGTH = 6  # hexadecimal digits


@dataclass(frozen=True)
class KnowledgeBase:
    """Parsed statements, sorted by name so that their order in and among files cannot affect results."""

    rules: Mapping[str, nodes.Rule]
    lets: Mapping[str, nodes.Let]
    lexicon: Mapping[str, tuple[str, ...]]
    category_locations: Mapping[str, SourceRange] = field(compare=False)  # by lexicon category
    columns: Mapping[str, nodes.ColumnDeclaration]  # except those of `contextual_tables`
    table_declarations: Mapping[str, nodes.TableDeclaration]
    # The declared columns of each declared or built-in contextual table. Each table has its own namespace.
    contextual_tables: Mapping[str, Mapping[str, nodes.ColumnDeclaration]]
    weights: Mapping[str, nodes.Weight]
    base_rate: float | None
    peer_columns: tuple[nodes.Name, ...] | None
    sources: Mapping[str, str] = field(repr=False)  # by path
    diagnostics: tuple[Diagnostic, ...]
    unparsed_names: frozenset[str]  # names defined by statements that did not parse

    @cached_property
    def rules_by_conclusion(self) -> Mapping[str, list[str]]:
        """The names of the rules that draw each conclusion."""
        rules = defaultdict(list)
        for rule in self.rules.values():
            for name in dict.fromkeys(rule.conclusions):
                rules[name].append(rule.name)
        return dict(rules)

    def compute_fingerprint(self, rule: nodes.Rule) -> str:
        """Hash the condition, points, ramp and lets of `rule`, but not its wording or topic."""
        referenced_names = nodes.list_referenced_names(rule.firing_condition)
        for name in referenced_names:  # the list grows during the loop, to the transitive closure
            if name in self.lets:
                referenced_names += [
                    nested_name
                    for nested_name in nodes.list_referenced_names(self.lets[name].value)
                    if nested_name not in referenced_names
                ]
        lets = [
            f"{name}={unparse_expression(self.lets[name].value)}"
            for name in sorted(referenced_names)
            if name in self.lets
        ]
        lines = [unparse_expression(rule.condition), unparse_number(rule.points), *lets]
        if rule.ramp:
            lines.append(unparse_ramp(rule.ramp))
        return sha256("\n".join(lines).encode()).hexdigest()[:_FINGERPRINT_LENGTH]

    def get_topic(self, rule: nodes.Rule) -> str:
        """Return the topic of `rule`, or else the name of its file without the extension."""
        return rule.topic.strip() or PurePath(rule.location.path).stem

    @cached_property
    def fitted_points(self) -> Mapping[str, float]:
        """The fitted weights, by rule name, of the rules whose fingerprint has not changed since the fit."""
        return {
            name: weight.points
            for name, weight in self.weights.items()
            if name in self.rules and weight.fingerprint in (None, self.compute_fingerprint(self.rules[name]))
        }

    def get_effective_points(self, rule: nodes.Rule) -> float:
        """Return the full amount of `rule`: its fitted points, or else its written points."""
        return self.fitted_points.get(rule.name, rule.points)

    @cached_property
    def mined_paths(self) -> tuple[str, ...]:
        """The paths of the files that `mine` wrote."""
        return tuple(path for path, text in self.sources.items() if is_mined_source(text))

    def _is_refitted(self, rule: nodes.Rule) -> bool:
        """Return whether a mined file gives `rule` a weight that still applies."""
        return rule.name in self.fitted_points and self.weights[rule.name].location.path in self.mined_paths

    def get_written_points(self, rule: nodes.Rule) -> float:
        """Return the full amount that `rule` would have without the mined files."""
        if rule.location.path in self.mined_paths:
            return 0
        return rule.points if self._is_refitted(rule) else self.get_effective_points(rule)

    def get_upheld_points(self, rule: nodes.Rule) -> float:
        """Return the written points of `rule`, or 0 if they are negative or a mined file lowers them."""
        written_points = self.get_written_points(rule)
        return written_points if 0 < written_points <= self.get_effective_points(rule) else 0


def _index_unique_statements[S: nodes.Statement](
    statements: Iterable[nodes.Statement],
    statement_type: type[S],
    keyword: str,
    diagnostics: list[Diagnostic],
) -> dict[str, S]:
    """Index the `statements` of `statement_type` by name, and append duplicates to `diagnostics`."""
    statements_by_name: dict[str, S] = {}
    for statement in statements:
        if isinstance(statement, statement_type):
            name = getattr(statement, "name", "")
            first = statements_by_name.setdefault(name, statement)
            is_harmless_repeat = first == statement and statement_type not in (nodes.Rule, nodes.Weight)
            if first is not statement and not is_harmless_repeat:
                message = Message(
                    "rules.duplicate-definition",
                    "`{definition}` is already defined in {path}, line {line}.",
                    definition=f"{keyword} {name}".strip(),
                    path=first.location.path,
                    line=first.location.line,
                )
                if statement_type in (nodes.Rule, nodes.Let):
                    hint = Message("rules.remove-or-rename", "Remove one, or rename it.")
                else:
                    hint = Message("rules.remove-duplicate", "Remove one.")
                diagnostics.append(
                    create_error("duplicate-definition", statement.location, MessageSequence(message, hint))
                )
    return dict(sorted(statements_by_name.items()))


def describe_unknown_table(name: str, known_tables: Sequence[str]) -> Message:
    """Return the error for the table `name`, which is none of `known_tables`."""
    hint = Message("rules.declare-table", "Declare a table of your own with `table {name}`.", name=name)
    return MessageSequence(describe_invalid_choice(name, known_tables), hint)


def build_knowledge_base(texts: Mapping[str, str], *, table_names: TableNames) -> KnowledgeBase:
    """Parse `texts`, keyed by path, without raising. Errors are kept for `analyze_rules` to report."""
    statements: list[nodes.Statement] = []
    diagnostics: list[Diagnostic] = []
    unparsed_names: set[str] = set()
    for path, text in texts.items():
        file_statements, file_diagnostics, file_unparsed_names = parse_with_recovery(
            text, path, table_names=table_names
        )
        statements += file_statements
        diagnostics += file_diagnostics
        unparsed_names |= file_unparsed_names
    phrases = defaultdict[str, set[str]](set)
    for statement in statements:
        if isinstance(statement, nodes.Terms):
            phrases[statement.name].update(statement.phrases)
    base_rate = _index_unique_statements(statements, nodes.BaseRate, "base_rate", diagnostics).get("")
    peers = _index_unique_statements(statements, nodes.PeersDeclaration, "peers by", diagnostics).get("")
    tables = _index_unique_statements(statements, nodes.TableDeclaration, "table", diagnostics)
    contextual_names = sorted({*tables, *table_names.contextual})
    known_tables = [*table_names.declarable, *contextual_names]
    columns = defaultdict[str | None, list[nodes.ColumnDeclaration]](list)  # by contextual table
    for column in (statement for statement in statements if isinstance(statement, nodes.ColumnDeclaration)):
        if column.table in known_tables:
            columns[column.table if column.table in contextual_names else None].append(column)
        else:
            message = describe_unknown_table(column.table, known_tables)
            diagnostics.append(create_error("unknown-table", column.table_location, message))
            unparsed_names.add(column.name)

    def index_columns(table: str | None) -> dict[str, nodes.ColumnDeclaration]:
        return _index_unique_statements(columns[table], nodes.ColumnDeclaration, "column", diagnostics)

    return KnowledgeBase(
        rules=_index_unique_statements(statements, nodes.Rule, "rule", diagnostics),
        lets=_index_unique_statements(statements, nodes.Let, "let", diagnostics),
        lexicon={name: tuple(sorted(phrases[name])) for name in sorted(phrases)},
        category_locations={
            terms.name: terms.location for terms in statements if isinstance(terms, nodes.Terms)
        },
        columns=index_columns(None),
        table_declarations=tables,
        contextual_tables={table: index_columns(table) for table in contextual_names},
        weights=_index_unique_statements(statements, nodes.Weight, "weight", diagnostics),
        base_rate=base_rate.rate.value if base_rate else None,
        peer_columns=peers.columns if peers else None,
        sources=dict(texts),
        diagnostics=tuple(diagnostics),
        unparsed_names=frozenset(unparsed_names),
    )
