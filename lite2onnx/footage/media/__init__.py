"""Footage in; records and drawings out. It needs the `video` extra."""
