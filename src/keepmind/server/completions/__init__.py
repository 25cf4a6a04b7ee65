"""OpenAI's Chat Completions, for clients that send their whole history with each request."""
