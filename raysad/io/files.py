"""Input files, on this machine or at any URI that pyarrow opens."""

import builtins
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import pyarrow as pa
from pyarrow import fs

from raysad.errors import RaysadError, shown

PathLike = str | os.PathLike[str]
HEAD_BYTES = 16_384


@dataclass(frozen=True)
class File:
    """A file or a folder."""

    system: fs.FileSystem
    path: str
    label: str
    """As the user wrote it, for messages."""
    size: int = field(default=0, compare=False)
    """In bytes, for one that `files` gave."""

    @classmethod
    def at(cls, where: PathLike) -> Self:
        label = os.fspath(where)
        if "://" not in label:
            path = os.path.abspath(os.path.expanduser(label)).replace(os.sep, "/")
            return cls(fs.LocalFileSystem(), path, label)
        try:
            system, path = fs.FileSystem.from_uri(label)
        except (pa.ArrowException, OSError) as error:
            cause = str(error).replace(label, shown(label))
            raise RaysadError(f"{shown(label)} cannot be opened: {cause}") from None
        return cls(system, path.rstrip("/"), shown(label))

    def __str__(self) -> str:
        return self.label

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.system, f"{self.path}/{name}", f"{self.label.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return os.path.splitext(self.name.removesuffix(".gz"))[0]

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.name.removesuffix(".gz"))[1].lower()

    @property
    def folders(self) -> list[str]:
        return self.path.split("/")[:-1]

    def exists(self) -> bool:
        return self._kind() != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self._kind() == fs.FileType.Directory

    def files(self) -> list[Self]:
        """This file, or every visible file below this folder, by name."""
        if not self.exists():
            raise RaysadError(f"{self} does not exist.")
        with self.reading():
            if not self.is_folder():
                return [replace(self, size=self.system.get_file_info(self.path).size)]
            # An object store may still show a folder whose last file has gone.
            selector = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
            found = self.system.get_file_info(selector)
        below = sorted((info.path[len(self.path) :], info.size) for info in found if info.is_file)
        return [
            replace(self / path.lstrip("/"), size=size) for path, size in below if "/." not in path
        ]

    def open(self) -> pa.NativeFile:
        """The content, unzipped if the name says so."""
        return self.system.open_input_stream(self.path)

    @cached_property
    def head(self) -> bytes:
        with self.reading(), self.open() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        # Named so, UTF-8 is checked as it is read; pyarrow would pass bad bytes on.
        return json.detect_encoding(self.head).replace("-sig", "").replace("utf-8", "utf-8-sig")

    @property
    def opening(self) -> str:
        """The start of the text: enough to tell its format."""
        return self.head.decode(self.encoding, errors="replace")

    def bytes(self) -> bytes:
        with self.reading(), self.open() as stream:
            return stream.read()

    def text(self) -> str:
        with self.reading():
            return self.bytes().decode(self.encoding)

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def write(self, content: builtins.bytes) -> None:
        """Whole or not at all. An object store does that by itself."""
        path = f"{self.path}.new" if self.is_local else self.path
        if self.is_local:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        with self.system.open_output_stream(path, compression=None) as stream:
            stream.write(content)
        if self.is_local:
            os.replace(path, self.path)

    def copy_to(self, folder: os.PathLike[str]) -> None:
        """Copy the files below this folder."""
        for file in self.files():
            (File.at(folder) / file.path[len(self.path) + 1 :]).write(file.bytes())

    @contextmanager
    def reading(self, what: str = "") -> Iterator[None]:
        """Turn a failure to read this file, as `what`, into a message that names it."""
        try:
            yield
        except (OSError, ValueError, EOFError, pa.ArrowException) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise RaysadError(f"{self} is not UTF-8 text. Save it as UTF-8.") from None
            cause = str(error).partition("\n")[0][:200]
            raise RaysadError(f"{self} cannot be read{what and ' as '}{what}: {cause}") from None

    def _kind(self) -> fs.FileType:
        with self.reading():
            return self.system.get_file_info(self.path).type
