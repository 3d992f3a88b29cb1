"""The placed frames of a run, blended into one Cloud Optimized GeoTIFF."""

from uavloc.outputs.mosaic.blend import Mosaic, write_mosaic

__all__ = ["Mosaic", "write_mosaic"]
