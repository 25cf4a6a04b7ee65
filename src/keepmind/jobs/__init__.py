"""Work that runs in the background, and what a fork does to it."""
