"""Mismatch filters. They know nothing of maps or files."""
