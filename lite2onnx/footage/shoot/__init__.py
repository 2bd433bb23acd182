"""Tracking clips from their paths: one or many, here or on an executor, from the start or from a checkpoint."""
