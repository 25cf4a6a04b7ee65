"""What recall knows of each language: its stop words, how to tell it from others, and its stems."""
