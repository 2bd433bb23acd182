"""MediaPipe's face landmarker."""
