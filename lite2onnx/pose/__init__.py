"""MediaPipe's pose landmarker."""
