"""MediaPipe's hand landmarker and gesture recognizer."""
