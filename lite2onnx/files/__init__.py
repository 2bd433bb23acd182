"""Writing files: all of them whole, or none."""
