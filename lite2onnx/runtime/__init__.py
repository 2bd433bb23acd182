"""`Runner`, `verify`, and the choice of a device."""
