"""Completes a run and its customers' details from the workspace, for the case files."""

from collections.abc import Sequence

from midas_es.common.errors import UsageError
from midas_es.common.messages import Message
from midas_es.pipeline.display_options import apply_display_options
from midas_es.pipeline.options import ensure_list
from midas_es.pipeline.run import PreparedRun
from midas_es.results.customer_detail import CustomerDetail
from midas_es.results.models import EnergyPrice
from midas_es.workspace.config import Workspace, is_valid_price
from midas_es.workspace.customer_history import add_customer_history
from midas_es.workspace.database import read_history


def validate_price(price: float | None) -> None:
    """Raise `UsageError` unless `price` is None or a valid price of a kWh."""
    if price is not None and not is_valid_price(price):
        raise UsageError(
            Message(
                "campaign-config.invalid-price",
                "--price cannot be {value}. Give the price of a kWh, above 0.",
                value=price,
            )
        )


def configure_display(
    run: PreparedRun, workspace: Workspace | None, show_columns: Sequence[str] | None, price: float | None
) -> PreparedRun:
    """Return `run` with `show_columns` and `price`, each of which defaults to that of `workspace`."""
    if workspace:
        show_columns = workspace.show_columns if show_columns is None else show_columns
        price = price or workspace.price
    energy_price = EnergyPrice(price, workspace.currency if workspace else "") if price else None
    return apply_display_options(run, ensure_list(show_columns), energy_price)


def add_history(details: list[CustomerDetail], workspace: Workspace | None) -> list[CustomerDetail]:
    """Return `details` with what the history of `workspace`, if there is one, knows about each."""
    if workspace is None or not details:
        return details
    with read_history(workspace.history_path) as connection:
        return [add_customer_history(connection, detail) for detail in details]
