"""Strategies: each turns what is known into the next batch."""
