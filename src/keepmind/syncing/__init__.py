"""The same facts on all of a person's devices, through one hub."""
