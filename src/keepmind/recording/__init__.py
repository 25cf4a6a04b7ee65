"""Following a history that a client holds: what of it is new, what it replaced, and what a model may see of it."""
