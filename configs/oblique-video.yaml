# A long video from a camera that looks ahead, over a satellite map, with GNSS not to be trusted.
preset: thorough

flight:
  pitch_deg: -45
  focal35_mm: 24
  fps: 5
  ignore_gnss: true        # leave this out to have the recorded positions audited
