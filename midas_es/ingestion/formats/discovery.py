"""Opens files, directories, archives and data frames as raw tables."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from urllib.parse import unquote

import pandas as pd

from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message
from midas_es.ingestion.formats.arrow_tables import open_parquet_table, wrap_data_frame
from midas_es.ingestion.formats.decompression import (
    create_unreadable_file_error,
    open_decompressed_stream,
    read_chunks,
)
from midas_es.ingestion.formats.delimited import JsonContentError, open_delimited_table
from midas_es.ingestion.formats.input_file import InputFile
from midas_es.ingestion.formats.raw_table import HeaderScorer, RawTable, create_not_a_table_error
from midas_es.ingestion.formats.reshaping import append_constant_columns
from midas_es.ingestion.limits import MAX_ARCHIVE_DEPTH, check_compression_ratio
from midas_es.ingestion.mapping.config import ColumnMap
lazy from midas_es.ingestion.formats.json_records import read_json_table
lazy from midas_es.ingestion.formats.prime_reports import find_report_id, open_prime_report
lazy from midas_es.ingestion.formats.spreadsheet import read_workbook_tables

TableSource = str | os.PathLike[str] | pd.DataFrame
PARQUET_BATCH_ROW_COUNT = 2**19
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
# A member with one of these suffixes must be readable. Any other is skipped unless it is a table.
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".zip", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq")
_OTHER_DATA_SUFFIXES = (".txt", ".dat", ".json", ".jsonl", ".xml")
_SYSTEM_NAME_PREFIXES = (".", "~$", "__MACOSX", "_metadata", "_common_metadata", "_temporary", "_delta_log")
_DESCRIPTION_NAME_PREFIXES = ("_", "readme", "leeme", "leiame")
_NULL_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"
_MAGIC_BYTE_COUNT = 8
_PARQUET_SIGNATURE = b"PAR1"
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


def ensure_source_list(sources: TableSource | Sequence[TableSource] | None) -> list[TableSource]:
    """Return `sources` as a list, which is empty for None."""
    if isinstance(sources, str | os.PathLike | pd.DataFrame):
        return [sources]
    return list(sources or ())


def iter_raw_tables(
    source: TableSource,
    score_header: HeaderScorer,
    column_map: ColumnMap,
    include_continuation_sheets: bool = False,
    report_skipped: Callable[[str], None] = lambda _: None,
) -> Iterator[RawTable]:
    """Yield each table in `source`, using `score_header` to find its header row.

    With `include_continuation_sheets`, a workbook also gives the sheets that repeat its best header.
    `report_skipped` gets the name of each member of a directory or archive that is not a table.
    """
    if isinstance(source, pd.DataFrame):
        yield wrap_data_frame(source)
        return
    opener = _TableOpener(score_header, column_map, include_continuation_sheets, report_skipped)
    path = Path(source)
    try:
        if path.is_dir():
            yield from opener.iter_directory_tables(path)
        else:
            yield from opener.iter_file_tables(_describe_disk_file(path))
    except FileNotFoundError as error:
        sibling_names = [sibling.name for sibling in path.parent.glob("*")]
        raise InputError(
            Message("import.file-not-found", "There is no file {path}.", path=str(path)),
            suggest_name(path.name, sibling_names),
        ) from error
    except OSError as error:
        raise create_unreadable_file_error(str(error.filename or path), error) from error


def _describe_disk_file(path: Path) -> InputFile:
    if path.exists() and not path.is_file():
        raise InputError(
            Message(
                "import.not-a-regular-file",
                "{path} is not an ordinary file. Save the records to a file first.",
                path=str(path),
            )
        )
    return InputFile(path.name, str(path), path.stat().st_size)


def _remove_suffixes(path: str, *suffix_groups: tuple[str, ...]) -> str:
    """Return the last component of `path`, without at most one suffix of each of `suffix_groups`."""
    name = PurePath(path).name
    for suffixes in suffix_groups:
        if name.lower().endswith(suffixes):
            name = name.rpartition(".")[0]
    return name


def _parse_partition_values(relative_path: str) -> dict[str, str]:
    """Return the columns that the directories of `relative_path` state, as in `zone=Z01/part-0.parquet`."""
    return {
        unquote(key): "" if value == _NULL_PARTITION_VALUE else unquote(value)
        for key, value in re.findall(r"([^/=]+)=([^/]*)/", relative_path)
    }


@dataclass(frozen=True)
class _TableOpener:
    """The arguments of `iter_raw_tables`, with a method for each kind of container."""

    score_header: HeaderScorer
    column_map: ColumnMap
    include_continuation_sheets: bool
    report_skipped: Callable[[str], None]

    def iter_directory_tables(self, directory: Path) -> Iterator[RawTable]:
        """Yield the tables of the files under `directory`."""
        members = {
            path.relative_to(directory).as_posix(): _describe_disk_file(path) if path.is_file() else None
            for path in sorted(directory.rglob("*"))
            if path.is_symlink() or not path.is_dir()
        }
        empty_message = Message(
            "import.empty-directory",
            "The directory {path} holds no CSV, xlsx or Parquet file. Check its name.",
            path=str(directory),
        )
        return self._iter_member_tables(members, directory.name, empty_message)

    def iter_file_tables(self, file: InputFile) -> Iterator[RawTable]:
        """Yield the tables of `file`. Its magic bytes decide the format, since suffixes are often wrong."""
        stem = _remove_suffixes(file.path, _COMPRESSION_SUFFIXES, _TABLE_SUFFIXES + _OTHER_DATA_SUFFIXES)
        try:
            with file.open_stream() as stream:
                magic_bytes = stream.read(_MAGIC_BYTE_COUNT)
            if magic_bytes.startswith(_PARQUET_SIGNATURE):
                raw_tables = [open_parquet_table(file, PARQUET_BATCH_ROW_COUNT)]
            elif not magic_bytes.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE)):
                raw_tables = [self._open_text_table(file, magic_bytes)]
            elif archive := _open_archive(file, magic_bytes):
                yield from self._iter_archive_tables(file, archive)
                return
            else:
                raw_tables = read_workbook_tables(
                    file,
                    self.score_header,
                    self.column_map.format.get("sheet"),
                    self.include_continuation_sheets,
                )
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
            raise create_unreadable_file_error(file.name, error) from error
        for raw_table in raw_tables:
            yield replace(raw_table, file_stem=stem)

    def _open_text_table(self, file: InputFile, magic_bytes: bytes) -> RawTable:
        opener = partial(open_decompressed_stream, file, magic_bytes)
        try:
            return open_delimited_table(opener, file.disk_size, file.name, self.score_header, self.column_map)
        except InputError:
            # Markup is no delimited table, and may be one line of any length.
            read_file_chunks = partial(read_chunks, opener, file.disk_size, file.name)
            if report_id := find_report_id(next(read_file_chunks(), b"")):
                return open_prime_report(read_file_chunks, report_id, file.name, self.score_header)
            raise
        except JsonContentError:
            content = b"".join(read_chunks(opener, file.disk_size, file.name))
            return read_json_table(content, file.name, self.score_header)

    def _iter_archive_tables(self, file: InputFile, archive: zipfile.ZipFile) -> Iterator[RawTable]:
        if file.depth >= MAX_ARCHIVE_DEPTH:
            raise create_not_a_table_error(file.name)
        check_compression_ratio(sum(info.file_size for info in archive.infolist()), file.disk_size, file.name)
        members: dict[str, InputFile | None] = {
            name: InputFile(f"{file.name} [{name}]", name, file.disk_size, archive, file.depth + 1)
            for name in sorted(archive.namelist())
            if not name.endswith("/")
        }
        empty_message = Message(
            "import.empty-archive",
            "{source} holds no table. Unpack it, and check its files.",
            source=file.name,
        )
        return self._iter_member_tables(members, file.name, empty_message)

    def _iter_member_tables(
        self, members: dict[str, InputFile | None], container_name: str, empty_message: Message
    ) -> Iterator[RawTable]:
        """Yield the tables of `members`, by relative path. None stands for a member that is no file."""
        has_tables = False
        for relative_path, file in members.items():
            parts = relative_path.removeprefix("./").split("/")
            system_depths = [
                depth for depth, part in enumerate(parts, 1) if part.startswith(_SYSTEM_NAME_PREFIXES)
            ]
            is_skipped = True
            for raw_table in () if file is None or system_depths else self._iter_tables_if_any(file):
                has_tables, is_skipped = True, False
                partition_values = _parse_partition_values(relative_path).items()
                yield append_constant_columns(
                    raw_table, {key: value for key, value in partition_values if key not in raw_table.header}
                )
            if is_skipped:  # A system directory is named once, rather than each of its files.
                self.report_skipped("/".join([container_name, *parts[: min(system_depths, default=None)]]))
        if not has_tables:
            raise InputError(empty_message)

    def _iter_tables_if_any(self, file: InputFile) -> Iterator[RawTable]:
        """Yield the tables of `file`, and nothing if neither its name nor its content is that of a table."""
        name = _remove_suffixes(file.path, _COMPRESSION_SUFFIXES).lower()
        is_description = name.startswith(_DESCRIPTION_NAME_PREFIXES)
        if name.endswith(_TABLE_SUFFIXES) and not is_description:
            yield from self.iter_file_tables(file)
            return
        try:
            raw_tables = list(self.iter_file_tables(file))
        except InputError as error:
            # An export that cannot be read must not be mistaken for an unrelated file.
            if error.message.id == "import.unsupported-format" or (
                error.message.id == "import.unreadable-file" and name != PurePath(file.path).name.lower()
            ):
                raise
            return
        for raw_table in raw_tables:
            is_delimited = raw_table.separator and raw_table.has_regular_rows()
            if self.score_header(raw_table.header) > 1 or (is_delimited and not is_description):
                yield raw_table


def _open_archive(file: InputFile, magic_bytes: bytes) -> zipfile.ZipFile | None:
    """Open `file` as an archive of other files, or return None if it is a workbook."""
    if not magic_bytes.startswith(_ZIP_SIGNATURE):
        return None
    archive = zipfile.ZipFile(file.load_seekable())
    names = set(archive.namelist())
    return archive if names and names.isdisjoint({"[Content_Types].xml", "mimetype"}) else None
