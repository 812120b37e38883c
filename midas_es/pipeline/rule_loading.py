"""Finds and reads the rule files of a run."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from midas_es.common.errors import InputError
from midas_es.common.files import PathArgument
from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import KnowledgeBase, build_knowledge_base
from midas_es.ingestion.formats.decoding import TextFile, decode_file
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.options import RunOptions, ensure_list

MAX_RULE_FILE_BYTES = 2_000_000
_GRAMMAR_TERMS_FILENAME = "words_grammar.rules"


def read_shipped_rule_files() -> dict[str, str]:
    """Return the text of each rule file that ships with the package, by file name."""
    rule_files = (file for file in files("midas_es.kb").iterdir() if file.name.endswith(".rules"))
    return {file.name: file.read_text("utf-8") for file in sorted(rule_files, key=lambda file: file.name)}


def scan_rule_directory(directory: Path) -> list[Path]:
    """Return the rule files under `directory`, sorted.

    Hidden files and directories are skipped, because they hold editors' backups. A `.rules.txt` file
    counts, because Notepad appends that suffix.
    """
    names_by_path = {path: path.relative_to(directory).as_posix().lower() for path in directory.rglob("*")}
    names = set(names_by_path.values())
    return sorted(
        path
        for path, name in names_by_path.items()
        if (
            name.endswith(".rules")
            or (name.endswith(".rules.txt") and name.removesuffix(".txt") not in names)
        )
        and "/." not in f"/{name}"
        and not path.is_dir()
    )


def find_rule_files(path: PathArgument) -> list[Path]:
    """Return `path` if it is a file, or the rule files under it. Raise `InputError` if there are none."""
    path = Path(path)
    if not path.exists():
        raise InputError(
            Message(
                "rule-files.not-found",
                "There is no file or folder {path}. Check the name; `midas-es init` writes a kb folder.",
                path=path,
            )
        )
    rule_paths = scan_rule_directory(path) if path.is_dir() else [path]
    if not rule_paths:
        raise InputError(
            Message(
                "rule-files.empty-directory",
                "{path} holds no .rules file. Check the folder, and that the files' names end in .rules.",
                path=path,
            )
        )
    return rule_paths


def read_rule_file(path: Path) -> TextFile:
    """Read and decode `path`. Raise `InputError` if it is unreadable, too large or not text."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_RULE_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            Message(
                "rule-files.unreadable",
                "Cannot read {path}: {reason}. Check that you may open it.",
                path=path,
                reason=error.strerror,
            )
        ) from error
    if len(content) > MAX_RULE_FILE_BYTES:
        raise InputError(
            Message(
                "rule-files.too-large",
                "{path} is over {max_bytes:,} bytes, the limit for a rule file. Is it the right file?",
                path=path,
                max_bytes=MAX_RULE_FILE_BYTES,
            )
        )
    try:
        return decode_file(content)
    except ValueError as error:
        raise InputError(
            Message("rule-files.undecodable", "In {path}, {reason}", path=path, reason=error.args[0])
        ) from error


def read_rule_text(path: Path) -> str:
    """Return the decoded text of the rule file at `path`."""
    return read_rule_file(path).text


def resolve_kb_directory(kb: PathArgument | None) -> Path | None:
    """Return `kb`, or else ./kb if it has rule files, or else None for the shipped knowledge base."""
    return Path(kb) if kb is not None else Path("kb") if scan_rule_directory(Path("kb")) else None


def load_knowledge_base_from_paths(
    kb: PathArgument | None = None, rules: Iterable[PathArgument] = (), excluded_paths: Iterable[Path] = ()
) -> tuple[KnowledgeBase, Message]:
    """Load `kb` and `rules` without `excluded_paths`. Return the knowledge base and its origin."""
    directory = resolve_kb_directory(kb)
    additional_paths = [file for path in rules for file in find_rule_files(path)]
    paths = {
        path.resolve(): path
        for path in [*(find_rule_files(directory) if directory else ()), *additional_paths]
    }
    for path in excluded_paths:
        paths.pop(path.resolve(), None)
    texts = (
        {} if directory else {f"shipped kb/{name}": text for name, text in read_shipped_rule_files().items()}
    )
    knowledge_base = build_knowledge_base(
        texts | {str(path): read_rule_text(path) for path in paths.values()}, table_names=TABLE_NAMES
    )
    if not any(path.endswith(_GRAMMAR_TERMS_FILENAME) for path in knowledge_base.sources):
        # Without the negators, "no fraud" would be read as fraud.
        lexicon = dict(knowledge_base.lexicon)
        grammar_texts = {_GRAMMAR_TERMS_FILENAME: read_shipped_rule_files()[_GRAMMAR_TERMS_FILENAME]}
        for name, phrases in build_knowledge_base(grammar_texts, table_names=TABLE_NAMES).lexicon.items():
            lexicon[name] = (*phrases, *lexicon.get(name, ()))
        knowledge_base = replace(knowledge_base, lexicon=lexicon)
    shipped_origin = Message("rule-files.shipped-origin", "the shipped knowledge base")
    origins = [str(directory) + "/" * directory.is_dir() if directory else shipped_origin]
    origins += [str(path) for path in additional_paths if path.resolve() in paths]
    return knowledge_base, Message("rule-files.origins", "{origins}", origins=origins)


def load_knowledge_base(
    options: RunOptions, excluded_paths: Iterable[Path] = ()
) -> tuple[KnowledgeBase, Message]:
    """Load the rule files that `options` name, as `load_knowledge_base_from_paths` does."""
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return load_knowledge_base_from_paths(
        options.get("kb"), ensure_list(options.get("rules")), excluded_paths
    )


def load_unmined_knowledge_base(
    options: RunOptions, output_path: Path | None = None
) -> tuple[tuple[KnowledgeBase, Message], list[Path]]:
    """Load the rule files that `options` name, without `output_path` and earlier mined files.

    Mining replaces those files. Return the knowledge base with its origin, and the mined files that were
    excluded besides `output_path`.
    """
    output_paths = [output_path] if output_path else []
    knowledge_base, origin = load_knowledge_base(options, output_paths)
    if not (mined_paths := list(map(Path, knowledge_base.mined_paths))):
        return (knowledge_base, origin), []
    knowledge_base, origin = load_knowledge_base(options, output_paths + mined_paths)
    origin = Message(
        "rule-files.origin-without-mined",
        "{origin}, leaving out {paths} (mined earlier)",
        origin=origin,
        paths=mined_paths,
    )
    return (knowledge_base, origin), mined_paths
