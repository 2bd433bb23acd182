"""Sessions and devices. The only importer of any runtime."""
