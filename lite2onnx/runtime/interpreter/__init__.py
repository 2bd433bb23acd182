"""LiteRT's Python interface, on Runners."""
