"""Detects ids that a spreadsheet altered, which would merge customers or separate them from their visits."""

from collections.abc import Sequence

import pandas as pd
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray
from midas_es.common.categoricals import get_category_array, map_categories, match_category_pattern
from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion.import_log import ROW_ID_COLUMN, SOURCE_ID_STRIDE, ImportLog
from midas_es.ingestion.mapping.config import format_column_map_hint

SCIENTIFIC_NOTATION_PATTERN = r"^\d(?:[.,]\d+E\+?|E\+)\d\d\d?$"  # 4,10377E+13
_TRAILING_ZEROS_PATTERN = r"^[1-9]\d{5}0{6,}$"  # 41037700000000
_IDS_PER_TOLERATED_DEFECT = 100
_MIN_IDS_PER_ROUNDED_ID = 5  # In a smaller file, a single rounded id is an error.


def normalize_ids(ids: pd.Index[str]) -> pd.Index[str]:
    """Remove from `ids` what a spreadsheet may change: leading zeros and case."""
    return ids.str.lstrip("0").str.upper()


def mark_rounded_ids(ids: pd.Categorical, source: str, header: str) -> BoolArray:
    """Mark the rounded `ids`. Raise `InputError` for `header` of `source` unless they are rare."""
    is_rounded = match_category_pattern(ids, SCIENTIFIC_NOTATION_PATTERN)
    trailing_zero_count = pc.match_substring_regex(
        get_category_array(ids), _TRAILING_ZEROS_PATTERN
    ).true_count
    if trailing_zero_count > max(1, len(ids.categories) / 2):
        is_rounded |= match_category_pattern(ids, _TRAILING_ZEROS_PATTERN)
    if is_rounded.sum() > min(
        max(1, len(ids) / _IDS_PER_TOLERATED_DEFECT), len(ids) / _MIN_IDS_PER_ROUNDED_ID
    ):
        raise InputError(
            Message(
                "import.rounded-ids",
                "A spreadsheet rounded the ids in {source} (scientific notation), such as {value}, "
                "which merges different ids. The lost digits cannot be recovered: export the file "
                "again, and open it in a spreadsheet only with `{header}` as text.",
                source=source,
                value=ids[is_rounded][0],
                header=header,
            )
        )
    return is_rounded


def check_id_consistency(
    billed_ids: pd.Index[str], unbilled_ids: pd.Index[str], customer_count: int, import_log: ImportLog
) -> None:
    """Report the `unbilled_ids` that equal one of `billed_ids` once normalized, such as 7 and 007.

    A few among `customer_count` give a warning in `import_log`; more raise `InputError`.
    """
    normalized_billed, normalized_unbilled = normalize_ids(billed_ids), normalize_ids(unbilled_ids)
    is_similar = normalized_unbilled.isin(normalized_billed)
    if is_similar.any():
        first_index = int(is_similar.argmax())
        example = {
            "bill_id": billed_ids[normalized_billed == normalized_unbilled[first_index]][0],
            "other_id": unbilled_ids[first_index],
        }
        if (
            is_similar.sum() > max(1, customer_count / _IDS_PER_TOLERATED_DEFECT)
            or is_similar.sum() == customer_count
        ):
            raise InputError(
                Message(
                    "import.inconsistent-ids",
                    "The files write the same ids differently, such as `{bill_id}` in the bills and "
                    "`{other_id}` in another file. A spreadsheet may have dropped leading zeros: export "
                    "the ids as text in every file.",
                    **example,
                )
            )
        import_log.add_warning(
            PluralMessage(
                "import.similar-ids",
                "{count:,} id is taken as a different customer though it resembles another: "
                "`{bill_id}` in the bills and `{other_id}` in another file.",
                "{count:,} ids are taken as different customers though they resemble others, such as "
                "`{bill_id}` in the bills and `{other_id}` in another file.",
                count=is_similar.sum(),
                **example,
            )
        )


def find_respelled_ids(bills: pd.DataFrame) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return pairs of ids of `bills` that are equal once normalized: those of different files, and of one."""
    ids = bills["customer_id"].cat
    normalized_ids = normalize_ids(ids.categories)
    is_similar = normalized_ids.duplicated(keep=False)
    if not is_similar.any():
        return [], []
    rows = bills[is_similar[ids.codes]]
    spellings = pd.DataFrame(
        {
            "id": rows["customer_id"].astype("str"),
            "key": normalized_ids[rows["customer_id"].cat.codes.to_numpy()],
            "source": rows[ROW_ID_COLUMN] // SOURCE_ID_STRIDE,
        }
    ).drop_duplicates()
    groups = spellings.groupby("key")["id"]
    is_split = groups.nunique() > spellings.groupby(["key", "source"]).size().groupby("key").max()
    split_pairs, same_file_pairs = (
        list(zip(groups.min()[mask], groups.max()[mask], strict=True))
        for mask in (is_split, ~is_split & (groups.nunique() > 1))
    )
    return split_pairs, same_file_pairs


def create_similar_ids_warning(pairs: Sequence[tuple[str, str]]) -> Message:
    """Return the warning for `pairs` of ids of one file, which differ only in case or leading zeros."""
    first_id, second_id = min(pairs)
    return PluralMessage(
        "import.similar-ids-in-file",
        "{count:,} pair of ids differs only in case or leading zeros, and is taken as two customers: "
        "`{first_id}` and `{second_id}`. If they are one, write {line} under [format] in the map.",
        "{count:,} pairs of ids differ only in case or leading zeros, and are taken as different customers, "
        "such as `{first_id}` and `{second_id}`. If they are one, write {line} under [format] in the map.",
        count=len(pairs),
        first_id=first_id,
        second_id=second_id,
        line='ids = "normalized"',
    )


def create_respelled_ids_error(first_id: str, second_id: str) -> InputError:
    """Return the error for `first_id` and `second_id`, which may be one customer in two files of bills."""
    return InputError(
        Message(
            "import.respelled-ids",
            "The files of bills write ids differently, such as `{first_id}` and `{second_id}`. A spreadsheet "
            "may have dropped leading zeros or changed the case. Say whether such ids are one customer.",
            first_id=first_id,
            second_id=second_id,
        ),
        format_column_map_hint("format", 'ids = "normalized"  # or "exact", if they are different customers'),
    )


def unify_id_spellings(tables: Sequence[pd.DataFrame]) -> None:
    """Give the ids of `tables` that are equal once normalized their longest spelling, in place."""
    ids = pd.Index(
        sorted(
            {text for rows in tables for text in rows["customer_id"].unique()},
            key=lambda text: (-len(text), text),
        ),
        dtype="str",
    )
    spellings = dict(zip(ids, pd.Series(ids).groupby(normalize_ids(ids)).transform("first"), strict=True))
    for rows in tables:
        rows["customer_id"] = map_categories(
            pd.Categorical(rows["customer_id"]), lambda text: spellings.get(text, "")
        )
