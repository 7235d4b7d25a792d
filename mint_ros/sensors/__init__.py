"""Image decoding and synchronisation."""
