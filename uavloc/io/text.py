"""Users' text files."""

from pathlib import Path

from charset_normalizer import from_bytes

from uavloc.errors import InputError, LimitError

MAX_TEXT_BYTES = 2**30  # three million rows of Airdata, the widest table that is read
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with its own line ends."""
    try:
        if path.stat().st_size > max_bytes:
            raise LimitError(f"{path} is over the limit of {max_bytes >> 20} MB: cut it down")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check the path") from error
    # Tables look like noise to its scoring of prose, so that is given only one byte to score.
    text = from_bytes(data, steps=1, chunk_size=1, threshold=1e3, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError(f"{path} is not text: save it as plain text in UTF-8")
    return str(text)
