"""Does the map bear a guess out? Registration, its evidence, and the one decision."""
