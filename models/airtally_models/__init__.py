"""Learning to hash, on arrays alone."""
