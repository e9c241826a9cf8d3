"""Files on disk: text, JSON, tables and named arrays."""
