"""One skill on disk: reading it, checking it, scaffolding it and packing it."""
