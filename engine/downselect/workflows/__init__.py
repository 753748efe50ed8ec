"""Whole jobs that drive a study: search, audit, compare and the plug-in contract."""
