# One north-up picture without a georeference, placed by its outer edges.

sources: imagery/site.png
bounds: [8.5412, 47.3731, 8.5563, 47.3809]   # west, south, east, north, in degrees
