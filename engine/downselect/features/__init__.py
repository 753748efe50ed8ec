"""Features: worked out once for a pool, from structure and visible attributes alone."""
