"""Changes in the level and slope of one column: proposed, judged and placed."""
