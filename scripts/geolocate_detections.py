"""Put a detector's findings on the ground, and print them as GeoJSON.

The detections are a JSON list such as [{"frame": "012.jpg", "x": 410, "y": 96, "label": "car"}],
where the frame of a video is its index. One in a lost frame, or in the sky, gets no geometry.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from uavloc import Map, locate_flight


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flight", type=Path)
    parser.add_argument("map", type=Path)
    parser.add_argument("detections", type=Path)
    options = parser.parse_args()

    detections = json.loads(options.detections.read_bytes())
    fixes = {fix.frame: fix for fix in locate_flight(options.flight, Map.open(options.map)).placed}
    features = []
    for detection in detections:
        point = None
        if fix := fixes.get(str(detection["frame"])):
            lat, lon = fix.to_lat_lon([detection["x"], detection["y"]])
            point = {"type": "Point", "coordinates": [lon, lat]} if np.isfinite(lat) else None
        features.append({"type": "Feature", "geometry": point, "properties": detection})
    print(json.dumps({"type": "FeatureCollection", "features": features}, indent=2))


if __name__ == "__main__":
    main()
