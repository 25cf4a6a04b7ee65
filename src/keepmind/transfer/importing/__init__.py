"""Storing other systems' conversations and facts."""
