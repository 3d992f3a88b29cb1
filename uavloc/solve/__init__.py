"""Where were the cameras? Observations in; poses, lens, relief and covariance out."""
