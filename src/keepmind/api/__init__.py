"""The public handles. Each holds ids, and asks a backend for everything else."""
