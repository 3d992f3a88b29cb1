"""The run folder, exports, the mosaic and the report."""
