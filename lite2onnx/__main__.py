"""`python -m lite2onnx`."""

from lite2onnx.cli import main

if __name__ == "__main__":
    main()
