"""track.geojson: the path and the footprints, as RFC 7946 has them."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uavloc.arrays import Floats
from uavloc.outputs.shapes import Shapes

GEOJSON_FILE = "track.geojson"


def write_geojson(path: Path, shapes: Shapes) -> None:
    """One feature a line, written as it is made: an hour of video is 108,000 footprints."""
    with path.open("w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        separator = "\n"
        for properties, geometry in _features(shapes):
            file.write(
                f'{separator}{{"type":"Feature","properties":{json.dumps(properties)},'
                f'"geometry":{geometry}}}'
            )
            separator = ",\n"
        file.write("\n]}\n")


def _features(shapes: Shapes) -> Iterator[tuple[dict[str, object], str]]:
    fixes = shapes.fixes
    for stretch in shapes.stretches:
        ends = {"frame": fixes[stretch[0]].frame, "last_frame": fixes[stretch[-1]].frame}
        kind = "LineString" if len(stretch) > 1 else "Point"
        yield {"kind": "path", **ends}, _geometry(kind, shapes.centres[stretch])
    for index, ring in shapes.footprints.items():
        fix = fixes[index]
        error_m = None if fix.error_m is None else round(float(fix.error_m), 3)
        about = {"frame": fix.frame, "time_s": fix.time_s, "status": fix.status, "error_m": error_m}
        yield {"kind": "footprint", **about}, _geometry("Polygon", ring)


def _geometry(kind: str, lat_lon: Floats) -> str:
    flat = lat_lon[:, ::-1].ravel().tolist()
    if max(flat[::2]) - min(flat[::2]) > 180:
        return _cut_at_antimeridian(kind, lat_lon)
    positions = ",".join(["[%.8f,%.8f]"] * len(lat_lon)) % tuple(flat)
    depth = ("Point", "LineString", "Polygon").index(kind)
    return f'{{"type":"{kind}","coordinates":{"[" * depth}{positions}{"]" * depth}}}'


def _cut_at_antimeridian(kind: str, lat_lon: Floats) -> str:
    """Section 3.1.9: uncut, the shape would be drawn the long way round the Earth."""
    import shapely
    from shapely.affinity import translate
    from shapely.geometry.polygon import orient

    whole = getattr(shapely, kind)(np.column_stack([lat_lon[:, 1] % 360, lat_lon[:, 0]]))
    halves = [
        shapely.clip_by_rect(whole, 0, -90, 180, 90),
        translate(shapely.clip_by_rect(whole, 180, -90, 360, 90), -360),
    ]
    parts = [part for part in shapely.get_parts(halves) if not part.is_empty]
    if kind == "Polygon":
        return str(shapely.to_geojson(shapely.MultiPolygon([orient(part) for part in parts])))
    return str(shapely.to_geojson(shapely.MultiLineString(parts)))
