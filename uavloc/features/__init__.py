"""Keypoints, descriptors, putative matches and the orientation field."""
