"""A caller's index: its rows in the store, and its arrays in this process."""
