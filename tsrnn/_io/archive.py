"""The model file: a zip of one JSON manifest and plain arrays, sealed with a checksum. Nothing in it is ever run."""

import hashlib
import io
import json
import math
import os
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

import tsrnn
from tsrnn._errors import DataError
from tsrnn._io.migrations import MIGRATIONS
from tsrnn._io.writing import atomic_path

FORMAT = max(MIGRATIONS) + 1
MAX_UNPACKED_BYTES = 4 << 30
MAX_MANIFEST_BYTES = 128 << 20
KINDS = ("RNNForecaster", "RNNClassifier", "RNNImputer")  # each has a classmethod _from_archive(meta, arrays)

_MANIFEST = "manifest.json"
_SEAL = 64  # the file ends in the SHA-256, in hex, of all bytes before it; to other programs that is a zip comment
_DTYPES = ("<f4", "<f8", "<i4", "<i8", "|u1", "|b1")
_UNSOUND = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError)
_UNREADABLE = (*_UNSOUND, zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError)

Arrays = Mapping[str, np.ndarray]


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that its `save` method wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    RNNForecaster, RNNClassifier or RNNImputer
        Fitted, and holding the recent history that it needs.

    Raises
    ------
    DataError
        If the file is not a model, is cut short or altered, or comes from a newer version of tsrnn.

    Examples
    --------
    >>> import pandas as pd, tempfile, tsrnn
    >>> sales = pd.Series(range(60), index=pd.date_range("2024-01-01", periods=60))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tsrnn.RNNForecaster(horizon=7, max_steps=0).fit(sales).save(f"{folder}/sales.tsrnn")
    ...     len(tsrnn.load(f"{folder}/sales.tsrnn").forecast())
    7
    """
    kind, meta, arrays = read_archive(path)
    try:
        return getattr(tsrnn, kind)._from_archive(meta, arrays)
    except _UNSOUND as error:
        raise _damaged(path, f"its contents do not fit together ({type(error).__name__}: {error})") from error


def write_archive(path: str | os.PathLike[str], kind: str, meta: Mapping[str, Any], arrays: Arrays) -> None:
    """Replace `path` with a whole file, or leave it as it was."""
    manifest = {"format": FORMAT, "written_by": f"tsrnn {tsrnn.__version__}", "kind": kind, "meta": meta}
    text = json.dumps(manifest, separators=(",", ":")).encode()
    _check_sizes(path, len(text), len(text) + sum(array.nbytes + 128 for array in arrays.values()))
    with atomic_path(path) as temporary, temporary.open("w+b") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = bytes(_SEAL)
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
            for name, array in arrays.items():
                if array.dtype.str not in _DTYPES:
                    raise TypeError(f"The array {name!r} has the dtype {array.dtype}, which a model file cannot hold.")
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)
        file.write(_checksum(file))


def read_archive(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
    """The kind of model, its JSON values and its arrays, migrated to the present format."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = _read_manifest(path, archive)
                if _checksum(file) != file.read():
                    raise _damaged(path, "it has been altered, as its checksum shows")
                members = [member for member in archive.infolist() if member.filename != _MANIFEST]
                if sum(member.file_size for member in members) > file.tell():
                    raise _damaged(path, "it unpacks to more than its own size")
                arrays = {member.filename.removesuffix(".npy"): _read_array(archive, member) for member in members}
                for older in range(manifest["format"], FORMAT):
                    MIGRATIONS[older](manifest, arrays)
                return KINDS[KINDS.index(manifest["kind"])], manifest["meta"], arrays
        except DataError:
            raise
        except _UNREADABLE as error:
            raise _damaged(path, f"it is truncated, altered or another kind of file ({error})") from error


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The arrays of one part of a model, named apart from those of the others."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _read_manifest(path: str | os.PathLike[str], archive: zipfile.ZipFile) -> dict[str, Any]:
    member = archive.getinfo(_MANIFEST)
    _check_sizes(path, member.file_size, sum(each.file_size for each in archive.infolist()))
    manifest = json.loads(_read_member(archive, member))
    if manifest["format"] > FORMAT:
        raise DataError(
            f"{os.fspath(path)} has format {manifest['format']}, from a newer version than tsrnn {tsrnn.__version__}, "
            f"which reads format {FORMAT}. Upgrade tsrnn to load it."
        )
    return manifest


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more bytes than the member declares."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is packed in an unknown way")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Memory is spent on the bytes that are there, never on the shape that a header claims."""
    content = _read_member(archive, member)
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.str not in _DTYPES or fortran or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"{member.filename} is not a plain array of shape {shape}")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).copy()


def _checksum(file: IO[bytes]) -> bytes:
    """Of all but the seal, at which it leaves the file."""
    digest, left = hashlib.sha256(), file.seek(-_SEAL, os.SEEK_END)
    file.seek(0)
    while chunk := file.read(min(left, 1 << 20)):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode()


def _check_sizes(path: str | os.PathLike[str], manifest: int, total: int) -> None:
    for what, size, limit in (("manifest", manifest, MAX_MANIFEST_BYTES), ("model", total, MAX_UNPACKED_BYTES)):
        if size > limit:
            raise DataError(
                f"The {what} in {os.fspath(path)} has an unpacked size of {size >> 20:,} MiB, past the limit of "
                f"{limit >> 20:,} MiB. Save a model of fewer series, and serve the others with forecast(history=...)."
            )


def _damaged(path: str | os.PathLike[str], reason: str) -> DataError:
    return DataError(
        f"{os.fspath(path)} is damaged or is not a tsrnn model file: {reason}. Restore it from a copy, or fit and "
        "save the model again."
    )
