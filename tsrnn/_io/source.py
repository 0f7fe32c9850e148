"""The bytes of a file, and those of a text file as UTF-8."""

import codecs
import gzip
import mmap
import re
import zlib
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np

from tsrnn._errors import DataError

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_FOREIGN_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*[\x80-\xff][A-Za-z\x80-\xff]*")
_SAMPLE = 1 << 18  # bytes
_MAP_FROM = 1 << 22  # bytes
_GZIP = b"\x1f\x8b"


class Source(NamedTuple):
    data: bytes | mmap.mmap
    path: Path | None = None  # of a large file with these very bytes, which pandas reads quicker from there

    @classmethod
    def open(cls, path: Path) -> "Source":
        with path.open("rb") as file:
            if path.stat().st_size < _MAP_FROM:
                return cls(file.read())
            return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path.absolute())

    def starts_with(self, *prefixes: bytes) -> bool:
        return self.data[:8].startswith(prefixes)

    def unpacked(self) -> "Source":
        try:
            return Source(gzip.decompress(self.data)) if self.starts_with(_GZIP) else self
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"The compressed file is damaged ({error}). Copy or export it again.") from error

    def as_utf8(self, encoding: str | None) -> "Source":
        """The text in UTF-8, without the NULs with which some exports pad their cells."""
        is_ascii = np.frombuffer(self.data, np.uint8).max(initial=0) < 128
        padded = self.data.find(b"\0") >= 0
        if is_ascii and not padded and encoding is None:
            return self
        name = encoding or chardet.detect(self._telling_part(), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        try:
            text = str(self.data, name)
            unchanged = codecs.lookup(name).name in ("utf-8", "utf-8-sig") and not padded
            return self if unchanged else Source(text.replace("\0", "").encode())
        except (LookupError, UnicodeError) as error:
            raise DataError(
                f"The file is not text in the encoding {name!r} ({error}). Save it as CSV UTF-8, or name its "
                "encoding with --encoding, or encoding= in read_table."
            ) from error

    def _telling_part(self) -> bytes:
        """The distinct words beyond ASCII, which in a table are far too few to stand out among the digits."""
        head = self.data[:1000]
        if head.count(0) > len(head) // 5:  # two bytes to a letter
            return self.data[:_SAMPLE]
        at = int(np.frombuffer(self.data, np.uint8).argmax()) if head else 0
        begin, end = self.data.rfind(b"\n", 0, max(at - _SAMPLE, 0)) + 1, self.data.find(b"\n", at + _SAMPLE) + 1
        return b" ".join(dict.fromkeys(_FOREIGN_WORD.findall(self.data[begin : end or None])))
