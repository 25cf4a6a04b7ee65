"""Memory for Claude Code and Codex: the hook, and installing it."""
