"""The lens of a simulated flight."""

from dataclasses import replace

from uavloc.geometry.camera import Camera
from uavloc.settings.evaluation import FlightPlan

# The Padé approximant of atan(r) / r in OpenCV's rational model (k1, k2, p1, p2, k3 to k6): an
# equidistant fisheye to 0.2% at 60 degrees from the axis, which calibration files can describe.
_FISHEYE = tuple(term / 15015 for term in (19250, 5943, 0, 0, 256, 24255, 11025, 1225))


def focal35_at(plan: FlightPlan, frame: int) -> float:
    """A zoom takes the middle half of the flight, at a steady rate."""
    done = min(max(2 * frame / max(plan.frames - 1, 1) - 0.5, 0), 1)
    return float(plan.focal35_mm * plan.zoom**done)


def plan_camera(plan: FlightPlan, frame: int = 0) -> Camera:
    """The true camera of a frame."""
    camera = Camera.from_focal35(focal35_at(plan, frame), plan.size)
    if plan.fisheye:
        return replace(camera, distortion=_FISHEYE)
    if not plan.distortion:
        return camera
    # With k2 = k1² / 2 the lens's curve keeps rising, so no corner folds back.
    return replace(camera, distortion=(plan.distortion, plan.distortion**2 / 2, 0.0, 0.0, 0.0))
