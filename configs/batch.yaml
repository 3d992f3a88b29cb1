# A batch to copy:  uavloc batch batch.yaml
# Paths are relative to this file. Any option of `uavloc locate` can be a key. See docs/batch.md.

defaults:                  # for every job that does not say otherwise
  map: maps/site.tif       # built once, however many jobs use it
  focal35: 24

jobs:
  - flight: flights/DJI_0042.MP4
    output: runs/morning

  - flight: flights/DJI_0043.MP4
    output: runs/oblique
    pitch: -45
    telemetry: flights/DJI_0043.csv
    config: thorough       # a preset, or a settings file

  - flight: flights/stills
    map: [maps/north.tif, maps/south.tif]
    output: runs/stills
    independent: true
    focal35: null          # cancels the default: these photos record their own
    near: [33.6425, 72.9905]
    radius: 2000
    set:                   # any other setting, as with --set
      search.effort: 2
