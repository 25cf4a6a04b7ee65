"""What a server keeps in the database: tokens, challenges, a company's logins and each day's use of models."""
