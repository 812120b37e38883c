"""Rich helpers that print user data literally, without markup or control characters."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from midas_es.common.messages import Message
from midas_es.common.text import sanitize_text

_MAX_LINE_WIDTH = 110
_MIN_TEXT_WIDTH = 20


def create_console(*, stderr: bool = False) -> Console:
    """Create a console without markup, on standard error if `stderr`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def build_table(
    headers: Sequence[Message | str],
    rows: Iterable[Sequence[Message | str]],
    *,
    right_aligned: Sequence[Message | str] = (),
) -> Table:
    """Build a borderless table of `rows`. The `headers` that are in `right_aligned` are numeric."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(
            sanitize_text(str(header)),
            justify="right" if header in right_aligned else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(sanitize_text(str(cell)) for cell in row))
    return table


def format_label_column(label: Message, width: int) -> str:
    """Pad `label` to `width` as the prefix of a paragraph, with at least one trailing space."""
    return f"{label} ".ljust(width)


@contextmanager
def show_progress() -> Iterator[Callable[[Message | str], None]]:
    """Yield a callback that shows the current step beside a spinner, on a terminal only."""
    with create_console(stderr=True).status(str(Message("progress.starting", "Starting"))) as status:
        yield lambda step: status.update(sanitize_text(str(step)))


def print_paragraph(console: Console, text: Message | str, prefix: str = "", style: str = "") -> None:
    """Print `text` wrapped and in `style`, with a hanging indent after `prefix`."""
    single_line = sanitize_text(str(text).replace("\n", " "))
    width = max(min(console.width, _MAX_LINE_WIDTH), len(prefix) + _MIN_TEXT_WIDTH)
    lines = textwrap.wrap(
        single_line, width, initial_indent=prefix, subsequent_indent=" " * len(prefix), break_on_hyphens=False
    )
    console.print(Text("\n".join(lines), style), soft_wrap=True)


def print_heading(console: Console, text: Message | str) -> None:
    """Print `text` as a heading, after a blank line."""
    console.print()
    print_paragraph(console, text, style="bold underline")


def print_written_paths(paths: Iterable[object]) -> None:
    """Print a confirmation for each of `paths`."""
    for path in paths:
        print_paragraph(create_console(), Message("console.wrote-file", "Wrote {path}.", path=path))
