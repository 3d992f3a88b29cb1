# The IPLV paper's pipeline alone: SIFT, the ratio test, the filter and a homography, frame by frame.
# Nothing checks a place against the map, so unlike the other presets it can report a wrong one.
search:
  proposers: [filtered]
  verify: false
track:
  independent: true
