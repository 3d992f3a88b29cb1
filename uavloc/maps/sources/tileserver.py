"""Asking a tile server for tiles, politely, and never repeating the address's secrets."""

import os
import re
from base64 import b64encode
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from threading import Event, Lock
from time import monotonic
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from urllib.request import Request, urlopen

from uavloc.errors import InputError
from uavloc.maps.sources.tilefolder import decode_tile
from uavloc.version import __version__

KEY_VARIABLE = "UAVLOC_TILE_KEY"
MAX_TILE_BYTES = 16 << 20
ATTEMPTS = 6
_FIRST_WAIT_S = 0.25  # doubled after each failure
_LONGEST_WAIT_S = 600.0  # a server that asks for more is better called again later
_TIMEOUT_S = 30.0
_MISSING = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_SECRET_NAME = re.compile(r"key|token|secret|sig|session|auth|pass|^tk$", re.IGNORECASE)


class _PassingError(Exception):
    """A failure that the next attempt may not meet."""


class TileServer:
    """An address such as https://host/{z}/{x}/{y}.jpg. Threads share its rate and its pauses."""

    def __init__(self, template: str, rate_hz: float) -> None:
        template = re.sub(r"%7B([-\w]+)%7D", r"{\1}", template.strip(), flags=re.IGNORECASE)
        try:
            parts = urlsplit(template)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        fields = set(re.findall(r"\{([^{}]*)\}", template))
        if not is_web or fields - {"key"} not in ({"z", "x", "y"}, {"z", "x", "-y"}):
            raise InputError(
                "the tile address is not of the form https://host/{z}/{x}/{y}: give those three "
                "in braces, and write out any other part, such as {s}"
            )
        if "key" in fields and not os.environ.get(KEY_VARIABLE):
            raise InputError(f"the tile address has {{key}}: set {KEY_VARIABLE} to the key")
        user, _, host = parts.netloc.rpartition("@")
        self.name = host
        """All of the address that may be shown: a key may be in its path as well as its query."""
        layer = [pair for pair in parse_qsl(parts.query) if not _SECRET_NAME.search(pair[0])]
        self.identity = (host, parts.path, layer)
        """The same after a key is renewed. It is for hashing only."""
        self._template = parts._replace(netloc=host).geturl()
        self._login = b64encode(unquote(user).encode()).decode()
        self._interval_s, self._next_at, self._lock = 1 / rate_hz, 0.0, Lock()
        self._stopped = Event()

    def get(self, zoom: int, x: int, y: int) -> bytes:
        """The tile's image; no bytes where the server has none."""
        values = {"z": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y}
        key = quote(os.environ.get(KEY_VARIABLE, ""), safe="")
        url = re.sub(r"\{([^{}]*)\}", lambda it: str(values.get(it[1], key)), self._template)
        tile = f"{self.name}, tile {zoom}/{x}/{y}"
        for attempt in range(ATTEMPTS):
            self._take_turn()
            try:
                return self._ask(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), tile)
            except _PassingError as error:
                cause = str(error)
                self._pause(_FIRST_WAIT_S * 2**attempt)
        raise ConnectionError(
            f"{tile}: {cause} in {ATTEMPTS} attempts: run it again later, and it will continue"
        )

    def stop(self) -> None:
        """Makes every thread that waits for its turn give up."""
        self._stopped.set()

    def _take_turn(self) -> None:
        while not self._stopped.is_set():
            with self._lock:
                now = monotonic()
                if (wait_s := self._next_at - now) <= 0:
                    self._next_at = now + self._interval_s
                    return
            self._stopped.wait(wait_s)
        raise InterruptedError

    def _pause(self, seconds: float) -> None:
        with self._lock:
            self._next_at = max(self._next_at, monotonic() + seconds)

    def _ask(self, url: str, tile: str) -> bytes:
        # No error's own text is passed on: it may quote the address.
        request = Request(url, headers={"User-Agent": f"uavloc/{__version__}"})
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urlopen(request, timeout=_TIMEOUT_S) as response:
                data: bytes = response.read(MAX_TILE_BYTES)
                is_short = response.length and len(data) < MAX_TILE_BYTES
        except HTTPError as error:
            with error:
                return self._refused(error, tile)
        except (OSError, HTTPException, ValueError) as error:
            reason = error.reason if isinstance(error, URLError) else error
            cause = getattr(reason, "strerror", None) or type(reason).__name__
            raise _PassingError(f"no answer ({cause})") from None
        if is_short:
            raise _PassingError("the answer broke off")
        if data and decode_tile(data) is None:
            raise InputError(
                f"{tile} is not a square JPEG, PNG or WebP image: check the address and its key"
            )
        return data

    def _refused(self, error: HTTPError, tile: str) -> bytes:
        if error.code in _MISSING:
            return b""
        if error.code not in _PASSING and error.code < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise InputError(
                f"{tile} was refused with HTTP {error.code}: check the address and its key"
            ) from None
        wait_s = _retry_after_s(error.headers.get("Retry-After", ""))
        if wait_s > _LONGEST_WAIT_S:
            raise ConnectionError(
                f"{self.name} asks for a pause of {wait_s / 60:.0f} minutes: "
                "run it again after that, and it will continue"
            ) from None
        self._pause(wait_s)
        raise _PassingError(f"HTTP {error.code}") from None


def _retry_after_s(text: str) -> float:
    """Whole seconds or a date (RFC 9110, 10.2.3); 0 for anything else."""
    if text.strip().isdecimal():
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except ValueError:
        return 0.0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
