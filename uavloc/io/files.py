"""Writing files and folders so that nothing half-written passes for complete."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from uavloc.errors import InputError

WORK = ".unfinished"
"""Inside an output folder while it is written. There, not beside it, so that the output may be a
mount point or the current directory."""
_NEW, _OLD, _JOURNAL, _LOCK = "new", "old", "journal", "lock"


def cache_dir() -> Path:
    """Where built maps and model weights are kept: $UAVLOC_CACHE, else the user's cache folder."""
    if chosen := os.environ.get("UAVLOC_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("uavloc", appauthor=False)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts 2.jpg before 10.jpg, whatever the letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def fingerprint(paths: Iterable[str | Path], *extra: object) -> str:
    """A digest of the files' places, sizes and modification times, and of each extra's `repr`.

    A folder stands for every file under it. Contents are not read: a flight can be gigabytes.
    """
    digest = hashlib.sha256(ascii(extra).encode())
    for path in (Path(given).resolve() for given in paths):
        for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            status = file.stat()
            digest.update(ascii((str(file), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:32]


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that is renamed over `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".unfinished-{os.urandom(6).hex()}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_folder(path: Path, *, overwrite: bool, marker: str, resume: bool = False) -> None:
    """Raise what `new_folder` would, for callers with slow work to do before they write."""
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file, and the output is a folder: choose another name")
    if _entries(path):
        half_moved = (path / WORK / _OLD).exists()
        if not (half_moved or (path / marker).is_file()):
            raise InputError(
                f"{path} holds other files (it has no {marker}) and is never replaced: "
                "choose a new or empty folder"
            )
        if not (overwrite or (resume and (path / WORK / _JOURNAL).exists())):
            raise InputError(f"{path} already exists: pass --overwrite or choose another folder")
    elif (path / WORK / _JOURNAL).exists() and not (overwrite or resume):
        raise InputError(
            f"{path} holds unfinished work: pass --resume to continue it, "
            "or --overwrite to start again"
        )


@contextmanager
def new_folder(path: str | Path, *, overwrite: bool, marker: str) -> Iterator[Path]:
    """An empty folder whose files become those of `path` if the block succeeds.

    `marker` names a file that every finished folder of this kind holds. It leaves first and
    arrives last, and a folder without it is not ours to replace, even with `overwrite`.
    """
    with _staged(Path(path), overwrite, marker, resume=False) as work:
        yield work / _NEW


@contextmanager
def resumable_folder(
    path: str | Path, *, overwrite: bool, resume: bool, marker: str, key: str
) -> Iterator[tuple[Path, Path]]:
    """As `new_folder`, with a second folder: a journal that outlives an interruption.

    With `resume`, the journal is the one left by work with the same `key`, a `fingerprint`.
    Work with another key is refused, or with `overwrite` dropped.
    """
    with _staged(Path(path), overwrite, marker, resume) as work:
        journal = work / _JOURNAL / key
        if journal.parent.exists() and not (resume and journal.exists()):
            if not overwrite and (any(journal.parent.iterdir()) or Path(path, marker).exists()):
                raise InputError(
                    f"{path} was begun with other inputs or settings: "
                    "restore them, or pass --overwrite to start again"
                )
            shutil.rmtree(journal.parent)
        journal.mkdir(parents=True, exist_ok=True)
        try:
            yield work / _NEW, journal
        except BaseException:
            with suppress(OSError):
                if not any(file.is_file() and file.stat().st_size for file in journal.rglob("*")):
                    shutil.rmtree(journal.parent)  # it has nothing to resume
            raise


@contextmanager
def _staged(path: Path, overwrite: bool, marker: str, resume: bool) -> Iterator[Path]:
    from filelock import FileLock, Timeout

    check_folder(path, overwrite=overwrite, marker=marker, resume=resume)
    existed, work = path.exists(), path / WORK
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{path} is being written by another process: wait for it, or choose another folder"
        ) from None
    finished = False
    try:
        shutil.rmtree(work / _NEW, ignore_errors=True)
        (work / _NEW).mkdir()
        yield work
        # Files may have arrived in the meantime.
        check_folder(path, overwrite=overwrite, marker=marker, resume=True)
        _move_into_place(path, marker)
        finished = True
    finally:
        for name in (_NEW, _OLD, _JOURNAL) if finished else (_NEW,):
            shutil.rmtree(work / name, ignore_errors=True)
        lock.release()
        with suppress(OSError):  # each folder goes only if it is empty
            (work / _LOCK).unlink(missing_ok=True)
            work.rmdir()
            if not existed:
                path.rmdir()


def _move_into_place(path: Path, marker: str) -> None:
    old = path / WORK / _OLD / os.urandom(6).hex()
    old.mkdir(parents=True)
    for entry in sorted(_entries(path), key=lambda entry: entry.name != marker):
        entry.rename(old / entry.name)
    for entry in sorted((path / WORK / _NEW).iterdir(), key=lambda entry: entry.name == marker):
        entry.rename(path / entry.name)


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if entry.name != WORK]
