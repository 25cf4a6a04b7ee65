"""Turns that outlive their request."""
