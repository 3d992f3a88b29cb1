# Sheets of a national survey, as JPEGs with world files, under a newer ortho of the site.
# Where sources overlap, the first that has imagery shows.

sources:
  - imagery/site.tif
  - imagery/survey/*.jpg
crs: EPSG:25832        # for the files that name no system
