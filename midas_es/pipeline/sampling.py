"""Subsets of a region's customers with all their records, such as the partition-independent sample."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray
from midas_es.common.categoricals import remove_unused_categories
from midas_es.miners.facts.region_statistics import draw_customer_sample
from midas_es.pipeline.partition_store import build_dataset_from_tables, get_dataset_tables
from midas_es.schema.dataset import Dataset

SAMPLE_SIZE = 2_000  # the expected customer count; a share then has a standard error of about 0.01
# Up to this size a column keeps its unused categories, since they decide which of several spellings is shown.
_MAX_RETAINED_CATEGORY_COUNT = 1_000


def filter_customers(dataset: Dataset, is_selected: BoolArray) -> Dataset:
    """Copy the customers of `dataset` for which `is_selected` is true, with their rows in every table."""
    new_indices = np.cumsum(is_selected) - 1

    def select_rows(table_name: str, table: pd.DataFrame) -> pd.DataFrame:
        if table_name == "customers":
            rows = table[is_selected]
        else:
            rows = table[is_selected[table["customer"].to_numpy(np.int64)]]
            rows = rows.assign(customer=new_indices[rows["customer"].to_numpy(np.int64)])
        categoricals = {
            str(name): remove_unused_categories(rows[name])
            for name in rows.select_dtypes("category")
            if len(rows[name].cat.categories) > _MAX_RETAINED_CATEGORY_COUNT
        }
        return rows.assign(**categoricals).reset_index(drop=True)

    return build_dataset_from_tables(
        {name: select_rows(name, table) for name, table in get_dataset_tables(dataset).items()}
    )


def extract_customers(dataset: Dataset, customer_ids: Collection[str]) -> Dataset:
    """Copy the `customer_ids` that are in `dataset`, with their rows in every table."""
    return filter_customers(dataset, dataset.customers["customer_id"].isin(customer_ids).to_numpy(bool))


def sample_partition(dataset: Dataset, region_customer_count: int) -> Dataset:
    """Return the share of the region's sample that is in one partition's `dataset`."""
    _, is_sampled = draw_customer_sample(dataset, SAMPLE_SIZE, region_customer_count)
    return filter_customers(dataset, is_sampled)


def concat_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """Concatenate `datasets`, which have the same tables and disjoint customers, in their order."""
    offsets = np.cumsum([0, *(len(dataset.customers) for dataset in datasets[:-1])])

    def concat_tables(table_name: str) -> pd.DataFrame:
        tables = [get_dataset_tables(dataset)[table_name] for dataset in datasets]
        merged = pd.concat(tables, ignore_index=True)
        if table_name != "customers":
            merged["customer"] += np.repeat(offsets, [len(table) for table in tables])
        return merged.astype(dict.fromkeys(tables[0].select_dtypes("category"), "category"))

    return build_dataset_from_tables({name: concat_tables(name) for name in get_dataset_tables(datasets[0])})
