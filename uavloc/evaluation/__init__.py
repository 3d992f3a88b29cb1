"""Datasets, metrics, the simulator and plots."""
