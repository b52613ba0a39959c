"""Seasons: the cycles that a series may have, and their profiles."""
