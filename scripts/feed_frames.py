"""Locate frames one at a time as they arrive, from any video or stream that OpenCV opens."""

import argparse
import itertools
from pathlib import Path

import cv2

from uavloc import LiveTracker, Map


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("map", type=Path)
    options = parser.parse_args()

    capture = cv2.VideoCapture(options.video)
    if not capture.isOpened():
        parser.error(f"OpenCV cannot open {options.video}")
    tracker = LiveTracker(Map.open(options.map))
    for index in itertools.count():
        arrived, image = capture.read()
        if not arrived:
            break
        fix = tracker.feed(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        where = f"{fix.center_lat:.7f} {fix.center_lon:.7f}" if fix.placed else fix.reason
        print(index, fix.status, where, flush=True)


if __name__ == "__main__":
    main()
