"""The build of ONNX Runtime that is loaded."""

import onnxruntime as ort


def description() -> str:
    return f"{getattr(ort, 'package_name', 'onnxruntime')} {ort.__version__}"


def has_provider(provider: str) -> bool:
    return provider in ort.get_available_providers()


def is_at_least(major: int, minor: int) -> bool:
    return tuple(map(int, ort.__version__.split(".")[:2])) >= (major, minor)


def cuda_major() -> int:
    """The CUDA that it was built for, or 0."""
    major = str(getattr(ort, "cuda_version", "")).partition(".")[0]
    return int(major) if major.isdigit() else 0
