"""The Typer application. Commands import their dependencies lazily, to keep `--help` fast."""

import io
import sys

import typer

from midas_es.cli.analysis import analyze, explain
from midas_es.cli.authoring import check, facts, fmt, init, notes
from midas_es.cli.campaign import campaign
from midas_es.cli.error_handling import handle_errors_and_signals
from midas_es.cli.help import TranslatedCommand, TranslatedGroup
from midas_es.cli.history import export, performance, record
from midas_es.cli.maia import attributes, limits
from midas_es.cli.mining import evaluate, mine
from midas_es.cli.simulation import simulate

app = typer.Typer(
    cls=TranslatedGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print customer data
    rich_markup_mode=None,
)


for command in (
    analyze,
    explain,
    init,
    check,
    fmt,
    facts,
    notes,
    mine,
    evaluate,
    campaign,
    record,
    performance,
    export,
    attributes,
    limits,
    simulate,
):
    app.command(cls=TranslatedCommand)(command)


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv`, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # ids may be outside the terminal's encoding
    with handle_errors_and_signals():
        app(arguments, prog_name="midas-es")
