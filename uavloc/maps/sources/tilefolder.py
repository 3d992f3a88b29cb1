"""Web Mercator tiles in z/x/y folders, as one sheet."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from uavloc.arrays import Image, Size
from uavloc.errors import InputError
from uavloc.geometry.georeference import WGS84, Georeference
from uavloc.maps.sheets import read_shrunk
from uavloc.maps.windows import Patch, Window, blank, masked, paste

MAX_ZOOM = 24
MAX_TILE_PX = 4096
_FORMATS = ("JPEG", "PNG", "WEBP")
_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tile", ""}
_EQUATOR_M = 2 * np.pi * WGS84.a
_SEAMS_COMPARED = 24
_CLEARLY_SMOOTHER = 0.6  # true neighbours differ a quarter as much as unrelated tiles

Key = tuple[int, int]
# From a tile's folder and file numbers to its column and row, and back: each is its own inverse.
_LAYOUTS: dict[str, Callable[[int, int, int], Key]] = {
    "z/x/y": lambda first, second, zoom: (first, second),
    "TMS (rows from the south)": lambda first, second, zoom: (first, 2**zoom - 1 - second),
    "z/y/x": lambda first, second, zoom: (second, first),
}
XYZ, TMS, _ = _LAYOUTS


def tile_georeference(zoom: int, tile_px: int, column: int = 0, row: int = 0) -> Georeference:
    """Of pixels counted from this tile's corner."""
    tile_m = _EQUATOR_M / 2**zoom
    x, y = column * tile_m - _EQUATOR_M / 2, _EQUATOR_M / 2 - row * tile_m
    return Georeference("EPSG:3857", (tile_m / tile_px, 0.0, x, 0.0, -tile_m / tile_px, y))


def decode_tile(data: bytes) -> Image | None:
    """RGBA; None unless the bytes are one whole, square image."""
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width != image.height or image.width > MAX_TILE_PX:
                return None
            return np.asarray(image.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError):
        return None


def _read_tile(path: Path) -> Image:
    if (tile := decode_tile(path.read_bytes())) is None:
        raise InputError(f"{path} is not a whole square JPEG, PNG or WebP: replace or delete it")
    return tile


@dataclass(frozen=True)
class TileFolder:
    """The tiles of one zoom level. A tile that is missing or empty is nodata."""

    path: Path
    zoom: int
    layout: str
    suffixes: tuple[str, ...]
    tile_px: int
    tiles: Window
    is_colour: bool = True

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def size(self) -> Size:
        return self.tiles.scaled(self.tile_px)[2:]

    @property
    def georeference(self) -> Georeference:
        return tile_georeference(self.zoom, self.tile_px, self.tiles.x, self.tiles.y)

    def read(self, window: Window, shrink: int) -> Patch:
        return read_shrunk(self, self._pixels, window, shrink)

    def _pixels(self, window: Window) -> Patch:
        result = blank(window, colour=True)
        for column, row in window.blocks(self.tile_px):
            key = _LAYOUTS[self.layout](self.tiles.x + column, self.tiles.y + row, self.zoom)
            names = (self.path / str(key[0]) / f"{key[1]}{suffix}" for suffix in self.suffixes)
            if path := next(filter(_has_content, names), None):
                tile = _read_tile(path)
                if len(tile) != self.tile_px:
                    raise InputError(
                        f"{path} is {len(tile)} px wide and other tiles are {self.tile_px}: "
                        "keep one size in a folder"
                    )
                patch = masked(np.ascontiguousarray(tile[..., :3]), tile[..., 3] > 0)
                paste(result, window, patch, Window(column, row, 1, 1).scaled(self.tile_px))
        return result


def find_tiles(folder: Path, notes: list[str]) -> TileFolder | None:
    """The deepest zoom level in a folder, or the level that it is; None if it holds no tiles."""
    folder = folder.resolve()
    levels = {int(it.name): it for it in _numbered_folders(folder) if int(it.name) <= MAX_ZOOM}
    choices = sorted(levels.items(), reverse=True)
    if _is_number(folder.name) and int(folder.name) <= MAX_ZOOM:
        choices.append((int(folder.name), folder))
    for zoom, level in choices:
        files = {
            (int(column.name), int(file.stem)): file
            for column in sorted(_numbered_folders(level))
            for file in sorted(column.iterdir())
            if _is_number(file.stem) and file.suffix.lower() in _SUFFIXES and _has_content(file)
        }
        if not files:
            continue
        if np.max(list(files)) >= 2**zoom:
            raise InputError(f"{level} has tile numbers too high for zoom {zoom}: check its name")
        layout = _layout(
            files, zoom, TMS if (level.parent / "tilemapresource.xml").exists() else XYZ
        )
        if layout != XYZ or len(levels) > 1:
            notes.append(f"{folder}: zoom {zoom} is used, laid out as {layout}")
        tiles = Window.around(np.array([_LAYOUTS[layout](*key, zoom) for key in files], float))
        suffixes = tuple(sorted({file.suffix for file in files.values()}))
        return TileFolder(
            level, zoom, layout, suffixes, len(_read_tile(min(files.values()))), tiles
        )
    return None


def _layout(files: Mapping[Key, Path], zoom: int, likeliest: str) -> str:
    """Names cannot tell the layouts apart, and the wrong one is another place on Earth. But only
    in the right one does each tile run on into the next."""
    misfits = dict.fromkeys(_LAYOUTS, 0.0)
    pairs = [(key, (key[0], key[1] + 1)) for key in files if (key[0], key[1] + 1) in files]
    for pair in islice(pairs, 0, None, 1 + len(pairs) // _SEAMS_COMPARED):
        a, b = (_read_tile(files[key]).astype(float) for key in pair)
        if a.shape == b.shape:
            seams = ((a[-1], b[0]), (a[0], b[-1]), (a[:, -1], b[:, 0]))
            for name, (one, other) in zip(_LAYOUTS, seams, strict=True):
                misfits[name] += np.abs(one - other).mean()
    best = min(misfits, key=misfits.__getitem__)
    return best if misfits[best] < _CLEARLY_SMOOTHER * misfits[likeliest] else likeliest


def _is_number(name: str) -> bool:
    return name.isdecimal() and name == str(int(name))


def _numbered_folders(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if _is_number(entry.name) and entry.is_dir()]


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
