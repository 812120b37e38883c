"""Evaluates gates in experta: the whole network per subject, or one truth table entry at a time."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.engine.inference.experta_compat import (
    NOT,
    Fact,
    InitialFact,
    KnowledgeEngine,
    ReteMatcher,
    Rule,
)
from midas_es.engine.inference.network import Gate

_EXPERTA_LOCK = Lock()  # experta's engines share state
_BUCKET_SIZE = 24  # about the square root of the node count
_MAX_CACHED_ENGINE_COUNT = 64


class _TrueNodeFact(Fact):  # type: ignore[misc]
    """The assertion that the network node with index `node` is true."""


def _create_node_fact(node_index: int) -> _TrueNodeFact:
    """Return the fact for `node_index`, with a `bucket` field.

    experta tests a fact against each sibling pattern in turn, so the shared field makes that list a tree.
    """
    return _TrueNodeFact(bucket=node_index // _BUCKET_SIZE, node=node_index)


class _NormalFormMatcher(ReteMatcher):  # type: ignore[misc]
    """A matcher without experta's slow normalization. Each rule must start with a positive pattern."""

    @staticmethod
    def prepare_ruleset(engine: _GateEngine) -> set[Any]:
        return set(engine.get_rules())


class _GateEngine(KnowledgeEngine):  # type: ignore[misc]
    """An experta engine with one rule per conjunction, and one per input of a disjunction."""

    __matcher__ = _NormalFormMatcher

    def __init__(self, gates: Iterable[tuple[int, Gate]]) -> None:
        self._rules: list[Any] = []
        self._true_nodes: set[int] = set()
        for gate_index, gate in gates:
            patterns = [
                _create_node_fact(node_index) if polarity else NOT(_create_node_fact(node_index))
                for node_index, polarity in gate.inputs
            ]
            # experta's OR is unsound, so each alternative is a rule of its own. Salience falls in dependency
            # order, so that no NOT is tested before its fact could be declared, and no two rules tie.
            for alternative in [patterns] if gate.is_conjunction else [[pattern] for pattern in patterns]:
                prefix = [InitialFact()] if isinstance(alternative[0], NOT) else []
                rule = Rule(*prefix, *alternative, salience=-len(self._rules))
                self._rules.append(
                    rule(lambda _, node_index=gate_index: self._declare_true_nodes(node_index))
                )
        super().__init__()

    def get_rules(self) -> list[Any]:
        return self._rules

    def get_deffacts(self) -> list[Any]:
        return [lambda: [InitialFact()]]  # experta's own search for these is slow, and runs at every reset

    def _declare_true_nodes(self, *node_indices: int) -> None:
        self._true_nodes.update(node_indices)
        self.declare(*(_create_node_fact(node_index) for node_index in node_indices))

    def infer_true_nodes(self, node_indices: Iterable[int]) -> set[int]:
        self.reset()
        self._true_nodes = set()
        self._declare_true_nodes(*node_indices)
        self.run()
        return self._true_nodes


@lru_cache(_MAX_CACHED_ENGINE_COUNT)
def _get_gate_engine(*gates: tuple[int, Gate]) -> _GateEngine:
    return _GateEngine(gates)


@cache
def compute_truth_table_entry(is_conjunction: bool, polarities: tuple[bool, ...], pattern: int) -> bool:
    """Return the output of a gate with these input `polarities`, where bit i of `pattern` is input i.

    The result is cached, so all gates of the same shape share one truth table.
    """
    true_inputs = [input_index for input_index in range(len(polarities)) if pattern >> input_index & 1]
    with _EXPERTA_LOCK:
        engine = _get_gate_engine((len(polarities), Gate(is_conjunction, tuple(enumerate(polarities)))))
        return len(polarities) in engine.infer_true_nodes(true_inputs)


def evaluate_gates_per_subject(
    gates: Mapping[int, Gate], node_values: dict[int, BoolArray], subject_count: int
) -> None:
    """Run all `gates` in experta once per subject, and add their outputs to `node_values`."""
    input_indices = {index for gate in gates.values() for index, _ in gate.inputs} & node_values.keys()
    with _EXPERTA_LOCK:
        engine = _get_gate_engine(*gates.items())
        true_nodes_by_subject = [
            engine.infer_true_nodes([index for index in input_indices if node_values[index][subject_index]])
            for subject_index in range(subject_count)
        ]
    for gate_index in gates:
        node_values[gate_index] = np.array(
            [gate_index in true_nodes for true_nodes in true_nodes_by_subject], bool
        )
