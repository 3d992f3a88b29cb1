# A map recipe: `uavloc map build maps/ortho.yaml -o maps/ortho`, or `--map maps/ortho.yaml`.
# Paths start from this file's folder. Only `sources` is needed; docs/maps.md has every key.

sources: imagery/orthophoto.tif
dem: imagery/dtm.tif   # for camera positions over hills
gsd_m: 0.1             # finer than the default, for flights under about 40 m
