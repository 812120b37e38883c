"""Reads JSON that holds a list of records, and JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.formats.decoding import decode_file
from midas_es.ingestion.formats.decompression import create_unreadable_file_error
from midas_es.ingestion.formats.raw_table import (
    HeaderScorer,
    RawBlock,
    RawTable,
    build_arrow_table,
    create_not_a_table_error,
)
from midas_es.ingestion.limits import check_column_count
from midas_es.ingestion.parsing.cells import build_arrow_column

Record = Mapping[str, Any]


def read_json_table(content: bytes, source: str, score_header: HeaderScorer) -> RawTable:
    """Read the list of records in `content` of `source` whose keys have the best `score_header`.

    A record inherits the scalar fields of the objects around it, such as the id of its supply.
    """
    records_by_path: dict[tuple[str, ...], list[Record]] = {}
    try:
        for path, record in _iter_records(_parse_document(decode_file(content).text), (), {}):
            records_by_path.setdefault(path, []).append(record)
    except (ValueError, RecursionError) as error:
        raise create_unreadable_file_error(source, error) from error
    if not records_by_path:
        raise create_not_a_table_error(source)
    headers = {
        path: tuple(dict.fromkeys(key for record in records for key in record))
        for path, records in records_by_path.items()
    }
    scores = {path: score_header(header) for path, header in headers.items()}
    best_path, *tied_paths = (path for path in scores if scores[path] == max(scores.values()))
    if tied_paths and scores[best_path] > 1:
        raise InputError(
            Message(
                "import.ambiguous-json-lists",
                "{source} has several lists of records: {names}. Save the one to read as a file of its own.",
                source=source,
                names=[".".join(path) for path in (best_path, *tied_paths)],
            )
        )
    notes = [Message("format.json", "JSON")]
    if len(headers) > 1:
        notes.append(Message("format.json-list", "only the list `{name}`", name=".".join(best_path)))
    check_column_count(len(headers[best_path]), source)
    block = _build_block(records_by_path[best_path], headers[best_path])
    return RawTable(source, headers[best_path], lambda _: iter([block]), notes)


def _parse_document(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return [json.loads(line) for line in text.split("\n") if line.strip()]


def _iter_records(
    node: Any, path: tuple[str, ...], inherited: Record, is_list_item: bool = False
) -> Iterator[tuple[tuple[str, ...], Record]]:
    """Yield each object that is a list item under `node`, with the keys that lead to its list."""
    if isinstance(node, list):
        for item in node:
            yield from _iter_records(item, path, inherited, is_list_item=True)
    elif isinstance(node, dict):
        scalars = {key: value for key, value in node.items() if not isinstance(value, list | dict)}
        record = {**inherited, **scalars}
        if is_list_item and scalars:
            yield path, record
        for key in (key for key in node if key not in scalars):
            yield from _iter_records(node[key], (*path, key), record)


def _build_block(records: Sequence[Record], header: Sequence[str]) -> RawBlock:
    columns = [
        build_arrow_column(["" if record.get(key) is None else record[key] for record in records])
        for key in header
    ]
    return RawBlock(build_arrow_table(columns), np.arange(len(records)) + 1)
