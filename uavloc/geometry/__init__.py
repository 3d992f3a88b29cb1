"""Matches, homographies, cameras and geodesy: arrays in, arrays out."""
