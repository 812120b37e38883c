"""Resolves the inputs of a command that was given no bills."""

import datetime
from pathlib import Path
from typing import Any

from midas_es.common.errors import InputError, UsageError
from midas_es.common.messages import Message
from midas_es.pipeline.options import BillSources, RunOptions, ensure_list
from midas_es.workspace.config import CONFIG_FILENAME, Workspace, find_workspace
from midas_es.workspace.database import read_history
from midas_es.workspace.visits import read_inspections


def select_workspace(bills: BillSources | None) -> Workspace | None:
    """Return None if there are `bills`, and else the workspace of the current directory.

    Raises:
        UsageError: There are neither `bills` nor a workspace.
    """
    if bills is not None:
        return None
    if workspace := find_workspace():
        return workspace
    raise UsageError(
        Message(
            "workspace.no-bills",
            "No BILLS were given, and there is no midas.toml in {directory}. Name the bills, change to "
            "your workspace's directory, or create one with `midas-es init`.",
            directory=Path.cwd(),
        )
    )


def list_workspace_input_paths() -> tuple[Path, ...]:
    """Return the input paths of the current directory's workspace, or none if there is no workspace."""
    return workspace.input_paths if (workspace := find_workspace()) else ()


def resolve_inputs(
    bills: BillSources | None, options: RunOptions, replaced_date: datetime.date | None = None
) -> tuple[BillSources, RunOptions]:
    """Return `bills` and `options` unchanged or, without `bills`, completed from the workspace.

    An option overrides the input of its name. The history's visits are always added to the inspections,
    except the pending ones that a campaign on `replaced_date` would replace.
    """
    if (workspace := select_workspace(bills)) is None:
        assert bills is not None
        return bills, options
    resolved: Any = {
        name: paths[0] if len(paths) == 1 else paths for name, paths in workspace.inputs.items() if paths
    }
    if "bills" not in resolved:
        raise InputError(
            Message(
                "workspace.bills-not-configured",
                '{path} names no bills. Under [inputs], add a line such as bills = "bills/".',
                path=workspace.directory / CONFIG_FILENAME,
            )
        )
    resolved |= {name: value for name, value in options.items() if value is not None}
    resolved["tables"] = {**workspace.tables, **(options.get("tables") or {})}
    with read_history(workspace.history_path) as connection:
        visits = read_inspections(connection, replaced_date).dropna(axis="columns", how="all")
    if len(visits):
        visits.attrs["source_name"] = workspace.history_path.name
        resolved["inspections"] = [*ensure_list(resolved.get("inspections")), visits]
    return resolved.pop("bills"), resolved
