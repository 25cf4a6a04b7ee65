"""OpenAI's Responses and Conversations APIs, as views of turns and transcripts."""
