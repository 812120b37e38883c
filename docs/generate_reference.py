"""Generates the reference pages from the code: `python -m docs.generate_reference`."""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer.main

import midas_es
from midas_es.api.simulation import write_simulation
from midas_es.cli.app import app
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table
from midas_es.pipeline.options import RunOptions
from midas_es.pipeline.rule_loading import read_shipped_rule_files
from midas_es.reports.terminal.authoring import build_fact_sections

DOCS_DIRECTORY = Path(__file__).parent


def get_commands() -> dict[str, Any]:
    """Return the commands of the command line by name."""
    return typer.main.get_command(app).commands


def format_parameter_row(parameter: Any) -> str:
    """Return the table row of a command's argument or option."""
    is_option = parameter.param_type_name == "option"
    name = parameter.opts[0] if is_option else (parameter.metavar or parameter.name).upper()
    value = f" {parameter.metavar}" if is_option and parameter.metavar else ""
    has_default = parameter.default not in (None, "", (), [], list) and parameter.default is not False
    default = "required" if parameter.required else f"`{parameter.default}`" if has_default else ""
    return f"| `{name}{value}` | {default} | {parameter.help or ''} |"


def iter_command_sections() -> Iterator[str]:
    """Yield the lines of `commands.md`. The options of every command that reads bills stand once."""
    rows = {name: list(map(format_parameter_row, command.params)) for name, command in get_commands().items()}
    common = [
        row for row in rows["analyze"] if all(row in rows[name] for name in ("explain", "mine", "check"))
    ]
    header = ["| Argument or option | Default | Meaning |", "|---|---|---|"]
    yield from ["## Common options\n", *header, *common, ""]
    for name, command in get_commands().items():
        has_common = set(common) <= set(rows[name])
        yield from [f"## {name}\n", f"{inspect.cleandoc(command.help)}\n", *header]
        yield from (row for row in rows[name] if not has_common or row not in common)
        yield "\nIt also takes the [common options](#common-options).\n" if has_common else ""


def format_signature(function: Callable[..., Any]) -> str:
    """Return the call signature of `function`, without annotations."""
    signature = inspect.signature(function, annotation_format=inspect.Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()
    ]
    return function.__name__ + re.sub(r"<function .*? at 0x\w+>", "...", str(inspect.Signature(parameters)))


def iter_api_sections() -> Iterator[str]:
    """Yield the lines of `api.md`."""
    yield from ["## Common options\n", f"{format_docstring(RunOptions)}\n"]
    functions = {f"midas_es.{name}": getattr(midas_es, name) for name in get_commands()}
    for name, function in (
        functions | {"midas_es.api.simulation.write_simulation": write_simulation}
    ).items():
        yield from [f"## {name}\n", f"`{format_signature(function)}`\n", f"{format_docstring(function)}\n"]
        result_type = function.__annotations__["return"]
        if getattr(result_type, "__module__", "").startswith("midas_es."):
            yield f"The result is `{result_type.__name__}`. {format_docstring(result_type)}\n"
            yield from iter_member_items(result_type)


def iter_member_items(result_type: type) -> Iterator[str]:
    """Yield a list item for each public property and method of `result_type`."""
    for name, member in vars(result_type).items():
        if not name.startswith("_") and (isinstance(member, property) or inspect.isfunction(member)):
            label = (
                name if isinstance(member, property) else re.sub(r"self(, )?", "", format_signature(member))
            )
            yield f"- `{label}`: {inspect.getdoc(member).splitlines()[0]}"
    yield ""


def format_docstring(documented: Any) -> str:
    """Return the docstring of `documented` as Markdown, with the items of its sections as lists."""
    text = re.sub(r"^ {4}(\*{0,2}\w+):", r"- `\1`:", inspect.getdoc(documented), flags=re.MULTILINE)
    return re.sub(r"^(Args|Attributes|Returns|Raises):\n *", r"\1:\n\n", text, flags=re.MULTILINE)


def iter_fact_sections() -> Iterator[str]:
    """Yield the lines of `facts.md`."""
    symbols = build_symbol_table(build_knowledge_base(read_shipped_rule_files(), table_names=TABLE_NAMES))
    for title, entries in build_fact_sections(symbols).items():
        yield from [f"## {title}\n", "| Name | Kind or unit | Meaning |", "|---|---|---|"]
        yield from (f"| `{name}` | {unit} | {meaning} |" for name, unit, meaning in entries)
        yield ""


PAGES = {"commands.md": iter_command_sections, "api.md": iter_api_sections, "facts.md": iter_fact_sections}


def render_page(name: str) -> str:
    """Return the page `name`: its existing introduction, then the generated sections."""
    introduction = (DOCS_DIRECTORY / name).read_text("utf-8").partition("\n## ")[0]
    return re.sub(r"\n{3,}", "\n\n", "\n".join([introduction, *PAGES[name]()])).rstrip() + "\n"


if __name__ == "__main__":
    for page_name in PAGES:
        (DOCS_DIRECTORY / page_name).write_text(render_page(page_name), "utf-8")
