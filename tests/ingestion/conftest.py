from textwrap import dedent

import pytest

from midas_es.common.errors import InputError
from tests.support.dataset_reader import read_dataset


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes dedented text, or bytes, to a file."""

    def write_content(content, name="bills.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode(encoding)
        )
        return path

    return write_content


@pytest.fixture
def read_texts(write_file):
    """Return a function that reads a dataset from the contents of its files."""

    def read_from_texts(bills, customers=None, inspections=(), column_map=None, **options):
        return read_dataset(
            write_file(bills),
            customers and write_file(customers, "customers.csv"),
            [write_file(text, f"visits{index}.csv") for index, text in enumerate(inspections)],
            columns=column_map and write_file(column_map, "map.toml"),
            **options,
        )

    return read_from_texts


@pytest.fixture
def capture_input_error(read_texts):
    """Return a function like `read_texts` that returns the message of the expected `InputError`."""

    def get_message(*texts, **options):
        with pytest.raises(InputError) as error_info:
            read_texts(*texts, **options)
        return error_info.value.message

    return get_message
