"""Classifies the positional arguments of `check`."""

from collections.abc import Sequence
from pathlib import Path

from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.rule_loading import load_knowledge_base_from_paths, read_rule_text, scan_rule_directory


def _has_conflicting_definitions(rule_files: Sequence[Path]) -> bool:
    """Return whether `rule_files` redefine a rule or a `let` of the default knowledge base."""
    default = load_knowledge_base_from_paths()[0]
    default_paths = {Path(path).resolve() for path in default.sources}
    sources = {str(path): read_rule_text(path) for path in rule_files if path.resolve() not in default_paths}
    added = build_knowledge_base(sources, table_names=TABLE_NAMES)
    return bool(added.rules.keys() & default.rules.keys()) or any(
        default.lets.get(name, let) != let for name, let in added.lets.items()
    )


def classify_check_arguments(
    paths: Sequence[Path], kb: Path | None
) -> tuple[Path | None, list[Path], list[Path]]:
    """Split `paths` into a knowledge base, additional rule files and bills.

    Without `kb`, a directory of rules is the knowledge base. Single files extend the default knowledge
    base, unless they redefine its rules.
    """
    directories = [path for path in paths if path.is_dir() and scan_rule_directory(path)]
    rule_files = [path for path in paths if path.name.lower().endswith((".rules", ".rules.txt"))]
    rule_paths = [*directories, *rule_files]
    bill_paths = [path for path in paths if path not in rule_paths]
    if kb or not rule_paths:
        return kb, rule_paths, bill_paths
    if not directories and not _has_conflicting_definitions(rule_files):
        return None, rule_files, bill_paths
    return rule_paths[0], rule_paths[1:], bill_paths
