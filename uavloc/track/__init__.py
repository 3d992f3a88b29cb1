"""The loop over a flight: image motion, keyframes, smoothing and the GNSS audit."""
