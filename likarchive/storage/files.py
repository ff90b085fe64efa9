"""Writing that leaves either the whole new result or the old one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from likarchive.errors import LikarchiveError, PathLike


def refuse_overwrite(path: PathLike, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise LikarchiveError("already exists", "Choose another name, or overwrite it with --force (force=True)", path)


@contextmanager
def atomic_file(path: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once the block has finished."""
    refuse_overwrite(path, force)
    with _scratch(path) as scratch:
        yield scratch
        with open(scratch, "rb+") as written:
            os.fsync(written.fileno())
        refuse_overwrite(path, force)
        os.replace(scratch, os.path.realpath(path))


@contextmanager
def atomic_folder(path: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a scratch folder whose files move to ``path`` once all are written. Other files there are kept."""
    target = Path(path)
    if target.exists() and not target.is_dir():
        raise LikarchiveError("is a file, but the output is a folder", "Choose another name", path)
    with _scratch(path) as scratch:
        scratch.mkdir()
        try:
            yield scratch
        except LikarchiveError as error:
            if error.file is not None and Path(error.file).is_relative_to(scratch):
                error.file = target / Path(error.file).relative_to(scratch)
            raise
        if not target.exists():
            scratch.rename(os.path.realpath(path))
            return
        files = sorted(file.relative_to(scratch) for file in scratch.rglob("*") if file.is_file())
        for file in files:
            refuse_overwrite(target / file, force)
        for file in files:
            (target / file).parent.mkdir(exist_ok=True, parents=True)
            os.replace(scratch / file, target / file)


def write_text(text: str, path: PathLike, force: bool = False) -> None:
    with atomic_file(path, force) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def _scratch(path: PathLike) -> Iterator[Path]:
    """A hidden name on the file system of ``path``, so that renaming is atomic; removed afterwards."""
    target = Path(os.path.realpath(path))
    home = target if target.is_dir() else target.parent
    scratch = home / f".likarchive-{secrets.token_hex(6)}.part"
    try:
        home.mkdir(parents=True, exist_ok=True)
        yield scratch
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise LikarchiveError(f"cannot be written ({cause})", "Check the folder and its free space", path) from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        elif os.path.lexists(scratch):
            scratch.unlink()
