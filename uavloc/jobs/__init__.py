"""A run from its inputs to its folder; resuming; batches."""
