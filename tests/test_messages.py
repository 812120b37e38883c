"""Every user-facing text is a message that Babel extracts and gettext can translate."""

import ast
import gettext
import io
from collections import defaultdict
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.catalog import Catalog
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.frontend import parse_keywords
from babel.messages.mofile import write_mo

from midas_es.common.messages import Message, MessageSequence, PluralMessage, use_translations

ROOT = Path(__file__).parents[1]
PACKAGES = ("midas_es", "engine", "miners", "reports")
KEYWORDS = DEFAULT_KEYWORDS | parse_keywords(["Message:1c,2", "PluralMessage:1c,2,3"])


def iter_calls(*names):
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in names:
                yield f"{path.name}:{node.lineno}", node


def get_placeholders(template):
    names = (name for _, name, _, _ in Formatter().parse(template) if name is not None)
    return {name.partition(".")[0] for name in names}


def compile_catalog(catalog):
    write_mo(compiled := io.BytesIO(), catalog)
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


@pytest.fixture(scope="module")
def templates_by_id():
    """Return the extracted templates by message id."""
    methods = [("**.py", "python"), ("**/templates/*.html", "jinja2")]
    options = {"**/templates/*.html": {"silent": "false", "trimmed": "true"}}
    templates = defaultdict(set)
    for package in PACKAGES:
        for _, _, template, _, message_id in extract_from_dir(ROOT / package, methods, options, KEYWORDS):
            templates[message_id].add(template)
    return templates


def test_extraction_finds_every_message_with_its_parameters(templates_by_id):
    for location, call in iter_calls("Message", "PluralMessage"):
        message_id, *templates = (ast.literal_eval(argument) for argument in call.args)
        assert templates_by_id[message_id] == {templates[0] if len(templates) == 1 else tuple(templates)}, (
            location
        )
        parameters = {keyword.arg for keyword in call.keywords}
        assert None in parameters or set().union(*map(get_placeholders, templates)) <= parameters, location


def test_each_id_has_one_template(templates_by_id):
    assert {
        key: templates for key, templates in templates_by_id.items() if len(templates) > 1 or not key
    } == {}


def test_errors_are_raised_with_messages():
    calls = iter_calls("InputError", "UsageError")
    assert [
        location for location, call in calls if isinstance(call.args[0], ast.Constant | ast.JoinedStr)
    ] == []


@pytest.mark.parametrize(("count", "expected"), [(1, "1 fila: a, b"), (1200, "1,200 filas: a, b")])
def test_plural_message_uses_catalog(count, expected):
    catalog = Catalog("es")
    forms = ("{count} fila: {names}", *["{count:,} filas: {names}"] * (catalog.num_plurals - 1))
    catalog.add(("{count} row", "rows"), forms, context="rows")
    message = PluralMessage("rows", "{count} row", "rows", count=count, names=["a", "b"])
    with use_translations(compile_catalog(catalog)):
        assert str(message) == expected
    assert str(message) == ("1 row" if count == 1 else "rows")


def test_parameters_are_not_interpreted():
    inner = Message("inner", "Not {value}.", value="{name}")
    assert (
        str(MessageSequence(Message("outer", "{text}", text=inner), None, inner)) == "Not {name}. Not {name}."
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze", "absent.csv"],
        ["check"],
        ["--help"],
        ["explain", "--help"],
        ["analyze", ROOT / "examples/region.csv", "--top", 1],
    ],
)
def test_commands_render_through_the_catalog(cli, templates_by_id, arguments):
    catalog = Catalog("en")
    for message_id, (template,) in templates_by_id.items():
        marked = f"¤{template}" if isinstance(template, str) else tuple(f"¤{form}" for form in template)
        catalog.add(template, marked, context=message_id)
    with use_translations(compile_catalog(catalog)):
        result = cli(*arguments)
    lines = [
        line
        for line in (result.stdout + result.stderr).splitlines()
        if line and not line.startswith("Usage:")
    ]
    assert "¤" in lines[0]
