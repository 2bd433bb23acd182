"""Pure rewrites of a model. Each documents itself by a before and an after.

A tensor keeps its index only while it keeps its meaning, so what survives can still be compared with the reference.
"""
