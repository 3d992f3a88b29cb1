"""Video and photo readers, telemetry and calibrations."""
