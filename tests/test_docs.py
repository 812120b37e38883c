"""The examples and links in the docs work, and the reference pages match the code."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from docs import generate_reference
from midas_es.engine.explanation.examples import run_rule_examples
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.semantics.analyzer import build_rule_set
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table
from midas_es.pipeline.rule_loading import read_shipped_rule_files

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/*.md")])


def extract_rule_snippets(page):
    return re.findall(r"^```rules\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


RULE_SNIPPETS = {
    f"{page.name}-{index}": text
    for page in PAGES
    for index, text in enumerate(extract_rule_snippets(page), 1)
}


@pytest.fixture(scope="module")
def shipped_knowledge_base():
    return build_knowledge_base(read_shipped_rule_files(), table_names=TABLE_NAMES)


@pytest.mark.parametrize("name", RULE_SNIPPETS)
def test_rule_snippet_checks_and_passes_examples(name, shipped_knowledge_base):
    """The snippet extends the shipped rules, and replaces those of the same name."""
    snippet_knowledge_base = build_knowledge_base({name: RULE_SNIPPETS[name]}, table_names=TABLE_NAMES)
    merged_fields = {
        field: getattr(shipped_knowledge_base, field) | getattr(snippet_knowledge_base, field)
        for field in ("rules", "lets", "lexicon")
    }
    rule_set = build_rule_set(
        knowledge_base := replace(snippet_knowledge_base, **merged_fields), build_symbol_table(knowledge_base)
    )
    rule_set.rules = [rule for rule in rule_set.rules if rule.name in snippet_knowledge_base.rules]
    assert [str(diagnostic) for diagnostic in run_rule_examples(rule_set)] == []
    NoteClassifier(snippet_knowledge_base.lexicon)


def test_guide_steps_produce_documented_results(cli):
    threshold, rule, terms = extract_rule_snippets(REPOSITORY_ROOT / "docs/guide.md")

    def count_suspects():
        return int(re.search(r"suspect +(\d+)", cli("analyze", "region.csv").stdout)[1])

    cli("init")
    initial_count, verdict_path = count_suspects(), Path("kb/verdict.rules")
    verdict_path.write_text(
        re.sub("let suspect_from.*\n", threshold, verdict_path.read_text("utf-8")), "utf-8"
    )
    assert 0 < count_suspects() < initial_count
    Path("kb/ours.rules").write_text(rule + terms, "utf-8")
    Path("notes.csv").write_text("note\nHAY UN APAÑO RARO\nsin apaño raro\n", "utf-8")
    assert cli("notes", "notes.csv", "--out", "read.csv").exit_code == 0
    assert re.findall("tamper|clean", Path("read.csv").read_text("utf-8")) == ["tamper", "clean"]
    result = cli("check", "region.csv")
    assert result.exit_code == 0
    assert re.search(r"idle_business +[1-9]", result.stdout)
    assert "did not fire" in cli("explain", "region.csv", "C00001", "--why-not", "idle_business").stdout


def test_knowledge_base_page_lists_every_rule_and_file(shipped_knowledge_base):
    page = (REPOSITORY_ROOT / "docs/knowledge-base.md").read_text("utf-8")
    assert [
        name
        for name in [*shipped_knowledge_base.rules, *read_shipped_rule_files()]
        if f"`{name}`" not in page
    ] == []


@pytest.mark.parametrize("name", generate_reference.PAGES)
def test_reference_page_is_up_to_date(name):
    page = (REPOSITORY_ROOT / "docs" / name).read_text("utf-8")
    assert page == generate_reference.render_page(name), "Run `python -m docs.generate_reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
