"""Rewrites that every target starts with."""
