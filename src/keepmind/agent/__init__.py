"""An agent that remembers: the turn loop, tools and models."""
