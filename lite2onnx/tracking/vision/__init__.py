"""The stages that every tracker is made of: frames, regions, crops, networks, detection and smoothing.

Nothing here knows what is tracked. Coordinates are pixels, with x to the right and y down.
"""
