"""Scripts that try to break keepmind. They need Linux, and each exits with 1 if it succeeds in that."""
