"""Imagery sources, the tiled store, the descriptor index and terrain."""
