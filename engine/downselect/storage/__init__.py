"""A study's folder: its SQLite store, its locks, and the migration of older formats."""
