"""What all routes share: limits, errors, streams, logs and metrics."""
