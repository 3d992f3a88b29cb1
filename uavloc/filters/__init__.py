"""Mismatch filters. They know nothing of maps or files."""

from uavloc.filters.registry import Filter, filter_matches, resolve_filter

__all__ = ["Filter", "filter_matches", "resolve_filter"]
