"""Facts: their revisions, events and erasure."""
