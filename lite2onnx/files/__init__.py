"""Paths, and writing files: all of them whole, or none."""
