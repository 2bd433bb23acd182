"""What MediaPipe's trackers have in common: crops, detection, smoothing and the tracking loop.

Nothing here knows what is tracked. Coordinates are pixels, with x to the right and y down.
"""
