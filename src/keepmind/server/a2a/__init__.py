"""A2A 1.0 and 0.3: a task is a turn, and its context is a conversation."""

import os

# The SDK traces by default, and reads this when it is first imported.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
