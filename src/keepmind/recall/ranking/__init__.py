"""Scoring passages against a query."""
