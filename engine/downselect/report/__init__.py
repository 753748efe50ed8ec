"""A result as figures, files and one HTML page."""
