"""The steps around MediaPipe's networks that hands, faces and poses have in common. Coordinates are pixels."""
