"""The backend for bulk runs: applies truth tables, which experta computed, to all subjects at once."""

from collections.abc import Mapping

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.engine.inference.experta_backend import compute_truth_table_entry
from midas_es.engine.inference.network import Gate


def evaluate_gates_vectorized(
    gates: Mapping[int, Gate], node_values: dict[int, BoolArray], subject_count: int
) -> None:
    """Add the output of each of `gates` to `node_values`. experta evaluates each distinct input once."""
    for gate_index, gate in gates.items():
        patterns = np.zeros(subject_count, np.uint8)
        for node_index, _ in reversed(gate.inputs):
            patterns += patterns + node_values[node_index].view(np.uint8)
        pattern_bits = np.left_shift(np.uint16(1), patterns)  # one-hot encoding of the 16 input patterns
        observed_bits = int(np.bitwise_or.reduce(pattern_bits))
        polarities = tuple(polarity for _, polarity in gate.inputs)
        observed_patterns = (
            pattern for pattern in range(observed_bits.bit_length()) if observed_bits >> pattern & 1
        )
        truth_table = sum(
            1 << pattern
            for pattern in observed_patterns
            if compute_truth_table_entry(gate.is_conjunction, polarities, pattern)
        )
        node_values[gate_index] = pattern_bits & np.uint16(truth_table) != 0
