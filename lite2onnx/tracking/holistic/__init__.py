"""MediaPipe's holistic landmarker: one body, and the face and hands that are found from it."""
