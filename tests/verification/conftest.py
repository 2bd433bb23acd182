from tests.runtime.conftest import pretend

__all__ = ["pretend"]
