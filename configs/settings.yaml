# Settings to copy:  uavloc locate FLIGHT --map MAP --config settings.yaml
# Give only what you change. The values shown are the defaults, except on commented-out lines.
# Paths are relative to this file. docs/settings.md explains the keys.

preset: default            # the starting point: default, fast, thorough or paper

flight:
  # pitch_deg: -45         # -90 is straight down
  # focal35_mm: 24         # a prior, which the frames can overrule
  # height_m: 120          # a hint that speeds the search; a wrong one changes no result
  # calibration: lens.yaml
  # telemetry: log.csv
  # fps: 5                 # thin out a video
  ignore_gnss: false

map:                       # for raw imagery; a built map keeps the settings of its build
  # gsd_m: 0.25
  # dem: terrain.tif

filter:
  name: iplv

search:
  proposers: [filtered, single-match, learned, sweep]
  effort: 1                # multiplies the budget of a search
  # near: [33.6425, 72.9905]
  # radius_m: 2000         # the flight is inside this circle

track:
  independent: false       # true for frames that are unrelated
  max_drift_m: 25          # a tracked frame is lost once its error_m has grown by this much

# workers: 4               # threads; all cores by default
