"""Messages as values, and one reader and one writer for each wire format."""
