"""Defines the input file, which is on disk or inside an archive."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO
lazy import zipfile


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or a member of an archive.

    Attributes:
        name: The name in messages, such as `2024.zip [north.csv]`.
        path: The path on disk, or within `archive`.
        disk_size: The size in bytes of the outermost file, which bounds the decompressed size.
        archive: The archive that contains the file, if any.
        depth: The number of archives around the file.
    """

    name: str
    path: str
    disk_size: int
    archive: zipfile.ZipFile | None = None
    depth: int = 0

    def open_stream(self) -> IO[bytes]:
        """Open the content for sequential reading."""
        return self.archive.open(self.path) if self.archive else Path(self.path).open("rb")

    def load_seekable(self) -> Path | BytesIO:
        """Return the path of a file on disk, or the content of an archive member, for random access."""
        return BytesIO(self.archive.read(self.path)) if self.archive else Path(self.path)
