"""Translates the codes and texts of parsed events to categories, and reports the unknown ones."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.categoricals import build_categorical
from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.common.text import normalize_text
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import ImportLog
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.mapping.config import ColumnMap, format_column_map_hint
from midas_es.ingestion.mapping.event_codes import EventCodeTable, normalize_code
from midas_es.schema.events import UNKNOWN_EVENT

_SOURCE_COLUMNS = ["event", "code", "standard", "event_group"]
_MAX_LISTED_CODE_COUNT = 10


def _classify_event(
    code_table: EventCodeTable, column_map: ColumnMap, event: str, code: str, standard: str, group: str
) -> tuple[str, str]:
    """Return the category and the code of one combination of `_SOURCE_COLUMNS`. `column_map` has priority."""
    standard = standard or column_map.format.get("event_codes", "")
    texts = [text for text in (event, code) if text]
    codes = [normalize_code(text, standard, group) or text for text in texts]
    mapped_categories = column_map.values.get("event", {})
    categories = [
        *(mapped_categories.get(normalize_text(text)) for text in (*codes, *texts)),
        *map(code_table.find_category, codes),
        column_map.default_values.get("event"),
    ]
    return (next(filter(None, categories), UNKNOWN_EVENT), codes[-1]) if codes else ("", "")


def _describe_unknown_codes(counts: Counter[str]) -> Message:
    ranked_counts = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    listed_codes = [f"{code[:MAX_QUOTED_LENGTH]} ({count:,})" for code, count in ranked_counts]
    summary = PluralMessage(
        "import.unknown-event-codes",
        "{count:,} event has an unknown code, so its category is `unknown`: {codes}.",
        "{count:,} events have unknown codes, so their category is `unknown`: {codes}.",
        count=counts.total(),
        codes=listed_codes[:_MAX_LISTED_CODE_COUNT] + ["..."] * (len(counts) > _MAX_LISTED_CODE_COUNT),
    )
    if not any(map(str.isdecimal, counts)):
        hint = Message("import.event-codes-hint", "List the codes that matter in kb/event_codes.toml.")
        return MessageSequence(summary, hint)
    return MessageSequence(
        summary,
        Message("import.event-standard-hint", "A number alone needs its standard."),
        format_column_map_hint("format", 'event_codes = "dlms"  # or "is15959"'),
    )


def classify_events(
    batches: Iterable[pd.DataFrame], code_table: EventCodeTable, column_map: ColumnMap, import_log: ImportLog
) -> Iterator[pd.DataFrame]:
    """Yield `batches` with the category in `event`, by `column_map` and `code_table`, and its `code`.

    `import_log` gets the rows without a code, and one warning for all the unknown codes.
    """
    unknown_counts = Counter[str]()
    for rows in filter(len, batches):
        sources = rows.reindex(columns=_SOURCE_COLUMNS)
        combination_indices = sources.groupby(_SOURCE_COLUMNS, dropna=False).ngroup().to_numpy()
        _, first_rows = np.unique(combination_indices, return_index=True)
        combinations = sources.iloc[first_rows].astype("str").fillna("").to_numpy()
        classifications = [_classify_event(code_table, column_map, *cells) for cells in combinations]
        categories, codes = (
            build_categorical(combination_indices, pa.array(texts))
            for texts in zip(*classifications, strict=True)
        )
        for (category, code), count in zip(classifications, np.bincount(combination_indices), strict=True):
            if category == UNKNOWN_EVENT:
                unknown_counts[code] += int(count)
        import_log.reject_rows(rows[categories.isna()], reasons.NO_EVENT)
        events = rows.drop(columns=_SOURCE_COLUMNS, errors="ignore").assign(event=categories, code=codes)
        yield events[categories.notna()]
    if unknown_counts:
        import_log.add_warning(_describe_unknown_codes(unknown_counts))
