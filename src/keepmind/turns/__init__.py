"""The records of turns, and what a running turn writes."""
