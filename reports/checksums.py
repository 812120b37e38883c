"""Source locations and checksums, which identify the rules behind a result."""

from hashlib import sha256
from pathlib import PurePath

from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language.nodes import Rule

_CHECKSUM_LENGTH = 12


def format_rule_location(rule: Rule) -> str:
    """Return the location of `rule` as `path:line`."""
    return f"{PurePath(rule.location.path.removeprefix('shipped ')).as_posix()}:{rule.location.line}"


def compute_file_checksums(knowledge_base: KnowledgeBase) -> dict[str, str]:
    """Return the SHA-256 prefix of each file of `knowledge_base`, by path."""
    return {
        path: sha256(text.encode()).hexdigest()[:_CHECKSUM_LENGTH]
        for path, text in sorted(knowledge_base.sources.items())
    }


def compute_knowledge_base_checksum(knowledge_base: KnowledgeBase) -> str:
    """Return one checksum of `knowledge_base`, independent of the names and order of its files."""
    return sha256(" ".join(sorted(compute_file_checksums(knowledge_base).values())).encode()).hexdigest()[
        :_CHECKSUM_LENGTH
    ]
