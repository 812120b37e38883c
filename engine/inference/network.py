"""Compiles rule conditions to a network of Boolean gates. Every node is true or false, never unknown.

Negation is pushed down to the leaves, so `not (fall > 40%)` is the leaf "fall is known to be at most 40%".
Only a conclusion, or the operand of `unless`, is negated by its absence.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from midas_es.common.arrays import BoolArray
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet

MAX_GATE_INPUT_COUNT = 4  # so a truth table has at most 16 entries
GateInput = tuple[int, bool]  # node index, and polarity: the value that the node must have


@dataclass(frozen=True)
class ConditionNode:
    """A leaf that is true where `condition` is known to have the truth value `expected`."""

    condition: nodes.Expression
    expected: bool


@dataclass(frozen=True)
class Gate:
    """A conjunction or disjunction of at most `MAX_GATE_INPUT_COUNT` inputs."""

    is_conjunction: bool  # otherwise a disjunction
    inputs: tuple[GateInput, ...]


# A backend. Given gates and node values by node index, and the subject count, it adds the gates' values.
GateEvaluator = Callable[[Mapping[int, Gate], dict[int, BoolArray], int], None]


class GateNetwork:
    """Deduplicated leaves and gates. `nodes` is in dependency order."""

    def __init__(
        self, rule_set: RuleSet, opaque_conditions: frozenset[nodes.Expression] = frozenset()
    ) -> None:
        self.nodes: list[ConditionNode | Gate] = []
        self.node_index_by_rule: dict[str, int] = {}
        self._rule_set = rule_set
        self._opaque_conditions = opaque_conditions  # compiled as leaves, whatever their structure
        self._node_indices: dict[ConditionNode | Gate, int] = {}
        self._compiled_conditions: dict[tuple[nodes.Expression, bool], GateInput] = {}

    def add_rule(self, rule: nodes.Rule) -> None:
        """Compile `rule`. The rules whose conclusions it uses must have been added."""
        self.node_index_by_rule[rule.name] = self._add_gate(
            True, [self.add_condition(rule.firing_condition)], force_gate=True
        )[0]

    def add_condition(self, node: nodes.Expression, expected: bool = True) -> GateInput:
        """Compile `node`, and return the input satisfied where its value is known to be `expected`."""
        if (node, expected) not in self._compiled_conditions:
            self._compiled_conditions[node, expected] = self._compile_condition(node, expected)
        return self._compiled_conditions[node, expected]

    def _compile_condition(self, node: nodes.Expression, expected: bool) -> GateInput:
        knowledge_base = self._rule_set.knowledge_base
        match None if node in self._opaque_conditions else node:
            case nodes.Not(negated):
                return self.add_condition(negated, not expected)
            case nodes.Unless(exception):
                node_index, polarity = self.add_condition(exception)
                return node_index, polarity != expected
            case nodes.And(operands) | nodes.Or(operands):
                inputs = [self.add_condition(operand, expected) for operand in operands]
                return self._add_gate(isinstance(node, nodes.And) == expected, inputs)
            case nodes.Name(name) if name in knowledge_base.lets:
                return self.add_condition(knowledge_base.lets[name].value, expected)
            case nodes.Name(name) if name in knowledge_base.rules_by_conclusion:
                conclusion_index, _ = self._add_gate(
                    False,
                    [
                        (self.node_index_by_rule[rule], True)
                        for rule in knowledge_base.rules_by_conclusion[name]
                    ],
                )
                return conclusion_index, expected
        return self._add_node(ConditionNode(node, expected)), True

    def _add_gate(self, is_conjunction: bool, inputs: list[GateInput], force_gate: bool = False) -> GateInput:
        """Add a tree of gates over `inputs`. A single input gets a gate only with `force_gate`."""
        inputs = sorted(set(inputs), key=lambda gate_input: (gate_input[1], gate_input[0]))
        while len(inputs) > MAX_GATE_INPUT_COUNT:
            inputs = [
                self._add_gate(is_conjunction, inputs[start : start + MAX_GATE_INPUT_COUNT])
                for start in range(0, len(inputs), MAX_GATE_INPUT_COUNT)
            ]
        (node_index, polarity), *other_inputs = inputs
        if not other_inputs and (not force_gate or (polarity and isinstance(self.nodes[node_index], Gate))):
            return node_index, polarity
        return self._add_node(Gate(is_conjunction, tuple(inputs))), True

    def _add_node(self, node: ConditionNode | Gate) -> int:
        if node not in self._node_indices:
            self._node_indices[node] = len(self.nodes)
            self.nodes.append(node)
        return self._node_indices[node]
