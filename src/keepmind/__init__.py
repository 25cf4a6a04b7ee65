"""The memory of an AI agent."""
