"""Storing keepmind's own export."""
