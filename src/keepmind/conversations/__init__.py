"""Transcripts, their names, archives, summaries and turn leases."""
