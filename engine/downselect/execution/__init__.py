"""Running evaluations: where they run, when to stop, and whose fault a failure is."""
