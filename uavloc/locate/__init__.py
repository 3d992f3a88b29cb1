"""One image against the map: proposers, verification and pose."""
