"""Finished runs as OpenTelemetry traces. None holds a prompt unless emaos.yaml asks for it."""
