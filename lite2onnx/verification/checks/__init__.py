"""The checks that a plan can list, and the bounds that they apply."""
