"""Memory for agents that run elsewhere: one module for each framework."""
