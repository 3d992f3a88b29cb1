from pathlib import Path

from uavloc.errors import InputError
from uavloc.geometry.georeference import Georeference
from uavloc.maps.rasters import describe_raster, open_raster
from uavloc.maps.sheets import Sheet
from uavloc.settings.maps import MapSettings


def find_sheets(paths: list[Path], settings: MapSettings) -> list[Sheet]:
    sheets: list[Sheet] = []
    for path in paths:
        with open_raster(path) as dataset:
            if not dataset.crs:
                raise InputError(f"{path} has no georeference: put a world file beside it")
            place = Georeference(dataset.crs.to_wkt(), tuple(dataset.transform)[:6])
            sheets.append(describe_raster(path, dataset, place, settings.bands))
    return sheets
