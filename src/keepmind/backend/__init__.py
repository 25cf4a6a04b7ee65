"""What the handles ask of a store: a protocol of plain values, and the local store that answers it."""
