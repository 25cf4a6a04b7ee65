"""What a server keeps in the database: bearer tokens, sign-in challenges and each day's use of model tokens."""
