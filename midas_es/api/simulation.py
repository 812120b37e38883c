"""Synthetic regions, in memory or streamed to files."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from os import PathLike
from pathlib import Path

from midas_es.common.errors import InputError
from midas_es.common.files import open_atomic, validate_output_paths
from midas_es.common.messages import Message, PluralMessage
from midas_es.common.table_writer import STREAMING_SUFFIXES
from midas_es.simulation.generator import generate_blocks, simulate
from midas_es.simulation.writers import open_simulation_writer

__all__ = ["simulate", "write_simulation"]

OutputPath = str | PathLike[str]


def write_simulation(
    path: OutputPath,
    customers: int,
    months: int = 36,
    seed: int = 0,
    truth: OutputPath | None = None,
    transformers: OutputPath | None = None,
    *,
    events: OutputPath | None = None,
    curves: bool = False,
    step: Callable[[Message], None] = lambda _: None,
) -> int:
    """Stream a synthetic region to `path` as CSV or Parquet, and return its row count.

    `step` receives the progress. The other arguments are the options of `midas-es simulate`.
    """
    # `bills` is last, so that a full disk is reported for it.
    paths_by_table = {"truth": truth, "transformers": transformers, "events": events, "bills": path}
    output_paths = {
        table_name: Path(table_path)
        for table_name, table_path in paths_by_table.items()
        if table_path is not None
    }
    validate_output_paths(output_paths.values(), STREAMING_SUFFIXES)
    if len({output_path.resolve() for output_path in output_paths.values()}) < len(output_paths):
        raise InputError(
            Message(
                "simulate.same-output-path",
                "The bills, the truth, the transformers and the events each need a file. "
                "Give different names.",
            )
        )
    blocks = generate_blocks(customers, months, seed, curves)
    first_block = next(blocks)
    row_count = simulated_count = 0
    # Every file is closed before any is renamed.
    with ExitStack() as renames, ExitStack() as open_writers:
        writers = {}
        for table_name, output_path in output_paths.items():
            temporary_path = renames.enter_context(open_atomic(output_path))
            writer = open_simulation_writer(
                temporary_path, output_path.suffix.lower(), getattr(first_block, table_name).schema
            )
            writers[table_name] = open_writers.enter_context(writer)
        for block in chain([first_block], blocks):
            for table_name, writer in writers.items():
                writer.write_table(getattr(block, table_name))
            row_count, simulated_count = row_count + len(block.bills), simulated_count + len(block.truth)
            step(
                PluralMessage(
                    "progress.simulated-customers",
                    "Simulated {done:,} of {count:,} customer",
                    "Simulated {done:,} of {count:,} customers",
                    count=customers,
                    done=simulated_count,
                )
            )
    return row_count
