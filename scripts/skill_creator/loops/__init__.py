"""`tune` and `improve`: search for a rewrite, confirm it, and wait at a checkpoint."""
