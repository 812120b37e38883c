"""The interfaces through which the engine reads data. A subject is a customer on an as-of day."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from midas_es.common.arrays import Array, Segments
from midas_es.engine.evaluation.values import Vector

# Takes a subject's index and a maximum count. Returns that many ids of its other members, and their total.
MemberFinder = Callable[[int, int], tuple[list[str], int]]


@dataclass(frozen=True)
class RowSelection:
    """Row indices of a table, with one segment per subject."""

    rows: Array | slice
    segments: Segments


class TableView(Protocol):
    """Dated rows, sorted by customer and date. A subject sees the rows `start:stop`."""

    @property
    def start(self) -> Array:
        """The index of each subject's first row."""

    @property
    def stop(self) -> Array:
        """The index after each subject's last visible row."""

    @property
    def anchor_days(self) -> Array:
        """The day from which each subject's windows count back. It is just outside them."""

    @property
    def dates(self) -> Array:
        """The day number of each row."""

    @property
    def previous_rows(self) -> Array:
        """The index of each row's predecessor, or -1."""

    def find_first_rows(self, days: Array) -> Array:
        """Return the index of each subject's first row dated on or after its entry in `days`."""

    def get_column(self, name: str, selection: RowSelection) -> Vector:
        """Return the values of the column `name` on the rows of `selection`."""


class FactSource(Protocol):
    """The facts and tables of a batch of subjects."""

    @property
    def days(self) -> Array:
        """The as-of day of each subject."""

    def get_fact(self, name: str) -> Vector:
        """Return the value of the fact `name` for each subject."""

    def has_table(self, name: str) -> bool:
        """Return whether the input has the contextual table `name`, even if these subjects have no rows."""

    def get_table(self, name: str, service: str | None = None) -> TableView:
        """Return the table `name`, restricted to the qualifier `service` if given."""
