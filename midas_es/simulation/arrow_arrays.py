"""Converts NumPy arrays to Arrow arrays without creating a Python object per cell."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray, FloatArray, IntArray


def build_int_array(
    values: IntArray | FloatArray | BoolArray, is_present: BoolArray | None = None
) -> pa.Array:
    """Convert `values` to a flat int32 array that is null where `is_present` is false."""
    int32_values = values.astype(np.int32).ravel()
    validity_bitmap = None if is_present is None else pa.py_buffer(np.packbits(is_present, bitorder="little"))
    return pa.Array.from_buffers(pa.int32(), len(int32_values), [validity_bitmap, pa.py_buffer(int32_values)])


def build_date_array(days: IntArray, is_present: BoolArray | None = None) -> pa.Array:
    """Convert `days` since 1970-01-01 to a date32 array that is null where `is_present` is false."""
    return build_int_array(days, is_present).view(pa.date32())


def build_dictionary_array(
    dictionary: Sequence[str] | pa.Array, indices: IntArray | BoolArray, is_present: BoolArray | None = None
) -> pa.Array:
    """Build an array of `indices` into `dictionary` that is null where `is_present` is false."""
    return pa.DictionaryArray.from_arrays(build_int_array(indices, is_present), dictionary, safe=False)


def format_ids(prefix: str, numbers: IntArray, digit_count: int) -> pa.Array:
    """Format `numbers` as `prefix` and at least `digit_count` digits, such as C000042."""
    padded = pc.utf8_lpad(pa.array(numbers).cast(pa.string()), digit_count, "0")
    return pc.binary_join_element_wise(prefix, padded, "")
