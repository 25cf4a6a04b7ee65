"""Finding the messages that matter: terms, the encoder, the index and the ranking."""
