"""MediaPipe's hand pipeline, on two `Runner`s."""
