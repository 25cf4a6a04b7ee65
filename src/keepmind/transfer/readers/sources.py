"""Finds the files to read in the files, folders and archives that a person names."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from keepmind import limits
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.transfer.readers import layouts
from keepmind.transfer.readers.records import Skipped

ARCHIVE_DEPTH = 4
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


@dataclass(frozen=True)
class Upload:
    """An open file to import, for data that has no path.

    Attributes:
        name: The name to show in the report. Its ending is a hint to the format.
        file: The data, open for reading bytes. It is read from its start, and is not closed.

    Example:
        >>> import_files(caller, [Upload("notes.md", io.BytesIO(b"- Likes tea"))])
    """

    name: str
    file: IO[bytes]


@dataclass(frozen=True)
class FilePart:
    """One file to read.

    Attributes:
        size: Its unpacked size in bytes.
        open: Opens it at its start. It can be called more than once.
        packed: Whether it is inside an archive.
        has_siblings: Whether other parts come from the same archive or folder.
        given: The name of the file, folder or archive that the person gave.
        uploaded: Whether that was an `Upload`.
        modified: When a file on the disk was last changed, in nanoseconds.
    """

    name: str
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    packed: bool = False
    has_siblings: bool = False
    given: str = ""
    uploaded: bool = False
    modified: int | None = None


File = str | os.PathLike[str] | Upload


class Sources(ExitStack):
    """The parts of one import, and the files that were passed over.

    Archives stay open until this is closed, so that each part can be read twice. No member is
    unpacked under its own name.
    """

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[FilePart] = []
        self.skipped: list[Skipped] = []
        self.given: list[str] = []
        self._unpacked = 0

    def add(self, file: File) -> None:
        """Add the parts of a file, a folder, an archive or an upload.

        Raises:
            InvalidInput: It cannot be read, or holds nothing to import.
            LimitExceeded: It is too large, or its archives are nested too deeply.
        """
        before = len(self.parts)
        name = file.name if isinstance(file, Upload) else os.fspath(file)
        self.given.append(name)
        with reading(name):
            if isinstance(file, Upload):
                self._add_open(name, file.file)
            elif (path := Path(file)).is_dir():
                found = sorted(inner for inner in path.rglob("*") if inner.is_file())
                self._choose(name, {inner.relative_to(path).as_posix(): _on_disk(inner) for inner in found}, 0, True)
            elif path.is_file():
                self._add(_on_disk(path), 0, True)
            else:
                self._add_open(name, self.enter_context(path.open("rb")))
        if len(self.parts) == before and not layouts.is_part_of_split_export(Path(name).name.lower()):
            raise InvalidInput(f"{name} holds no conversations.json, and no JSON, Markdown or text file.")
        self.parts[before:] = [
            replace(part, given=name, uploaded=isinstance(file, Upload)) for part in self.parts[before:]
        ]

    def _add_open(self, name: str, file: IO[bytes]) -> None:
        if not file.seekable():
            file = self._seekable_copy(name, file)

        def rewound() -> AbstractContextManager[IO[bytes]]:
            file.seek(0)
            return nullcontext(file)

        self._add(FilePart(name, file.seek(0, os.SEEK_END), rewound), 0, True)

    def _add(self, part: FilePart, depth: int, any_name: bool) -> None:
        with part.open() as file:
            is_archive = file.read(4) in (b"PK\3\4", b"PK\5\6")
        if part.packed or not is_archive:
            self._check_room(part.name, part.size)
            self._unpacked += part.size
        if not is_archive:
            self.parts.append(part)
            return
        if depth == ARCHIVE_DEPTH:
            raise LimitExceeded(f"{part.name}: archives are nested past the limit of {ARCHIVE_DEPTH} levels.")
        file = self.enter_context(part.open())
        if part.packed:
            # Seeking backwards in a packed member would unpack it from its start each time.
            packed, file = file, self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(packed, file)
        archive = self.enter_context(zipfile.ZipFile(file))
        members = {info.filename: _member(part.name, archive, info) for info in archive.infolist() if not info.is_dir()}
        among_others = part.has_siblings or layouts.is_part_of_split_export(Path(part.name).name.lower())
        self._choose(part.name, members, depth + 1, any_name, among_others)

    def _choose(
        self, name: str, members: dict[str, FilePart], depth: int, any_name: bool, among_others: bool = False
    ) -> None:
        """Add the members of a folder or archive that should be imported, and report the others."""
        paths = {key: PurePosixPath(key.replace("\\", "/").lower()) for key in members}
        paths = {key: path for key, path in paths.items() if not any(map(_is_hidden, path.parts))}
        folder = Path(name).absolute().name.lower()
        chosen = layouts.choose(folder, paths, any_name=any_name, packed=depth > 0)
        self._check_room(name, sum(members[key].size for key in chosen))
        for key in sorted(chosen, key=_natural_order):
            part, alone = members[key], len(paths) == 1
            self._add(replace(part, has_siblings=len(chosen) > 1 or among_others), depth, alone)
        if others := sorted(paths.keys() - set(chosen)):
            listed = ", ".join(others[:3]) + (f" and {len(others) - 3} more" if len(others) > 3 else "")
            self.skipped.append(Skipped(name, f"These files are not conversations or memories: {listed}."))

    def _seekable_copy(self, name: str, file: IO[bytes]) -> IO[bytes]:
        copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while data := file.read(1024**2):
            self._check_room(name, copy.tell() + len(data))
            copy.write(data)
        return copy

    def _check_room(self, name: str, size: int) -> None:
        # A member that lies about its size is cut off there and fails its checksum, so declared sizes are enough.
        if self._unpacked + size > limits.IMPORT_BYTES:
            most = limits.IMPORT_BYTES / 1024**3
            raise LimitExceeded(f"{name} unpacks past the import limit of {most:g} GB. Import it in parts.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read or unpack the file `name` into a `DamagedFile`."""
    try:
        yield
    except _ZIP_ERRORS as error:
        raise DamagedFile(f"{name} is a truncated or damaged ZIP archive ({error}). Download it again.") from None
    except OSError as error:
        raise DamagedFile(f"{name} cannot be read: {error.strerror or error}.") from None


class DamagedFile(InvalidInput):
    """A file whose bytes cannot be trusted. Not even the entries before the fault are imported."""


def _on_disk(path: Path) -> FilePart:
    status = path.stat()
    return FilePart(str(path), status.st_size, lambda: path.open("rb"), modified=status.st_mtime_ns)


def _member(archive_name: str, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> FilePart:
    name = f"{archive_name}/{info.filename}"

    def open_member() -> IO[bytes]:
        if info.flag_bits & 1:
            raise InvalidInput(f"{name} is protected by a password. Unpack it first.")
        # The standard library unpacks other methods with no bound on memory.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInput(f"{name} is packed by another method than deflate. Unpack it first.")
        return archive.open(info)

    return FilePart(name, info.file_size, open_member, packed=True)


def _is_hidden(name: str) -> bool:
    return name == "__macosx" or (name.startswith(".") and name != "..")


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
