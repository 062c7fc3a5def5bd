"""Whether a skill is loaded when it should be: trigger sets, their runs and their grades."""
