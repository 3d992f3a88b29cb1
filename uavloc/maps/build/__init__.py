"""Turning sources into a built map."""
