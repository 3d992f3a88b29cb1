# For a map that looks like the flight, such as a recent orthophoto: keypoints only, and less search.
search:
  proposers: [filtered, single-match]
  effort: 0.5
