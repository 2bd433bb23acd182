"""Verification of an export against the NumPy tracker.

Networks amplify a single grey level, so the two cannot be held closely end to end. Instead the graphs are cut where
they meet their networks. Each network must agree with the tracker's on the same input, and the tracker's geometry,
given the same answers from the networks, must arrive at the same crops and results.
"""
