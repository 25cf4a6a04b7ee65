"""memory.md: the facts as a document, and an edited document as changes to the facts."""
