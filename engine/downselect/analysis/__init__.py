"""A study's results as tables and measures."""
