"""Finding, reading and writing datasets."""
