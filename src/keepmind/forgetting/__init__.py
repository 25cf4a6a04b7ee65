"""What told of a fact, and keeping all of that from models once the fact is forgotten."""
