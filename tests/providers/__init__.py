"""Checks that need a provider which no ordinary machine has. `.ci/cuda` and `.ci/windows` set it up, and name them."""
