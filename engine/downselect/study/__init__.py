"""Ask and tell: what was requested, what came back, and what a study believes as a result."""
