"""Whether a session computes what the model says. It knows no runtime: docs/verification.md states the contract."""
