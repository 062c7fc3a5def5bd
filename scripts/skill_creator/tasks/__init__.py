"""Whether a skill makes the work better: task cases, their checks, runs and grades."""
