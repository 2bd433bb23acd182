"""Tracking footage: `media/` reads and writes it, and `shoot/` runs the clips."""
