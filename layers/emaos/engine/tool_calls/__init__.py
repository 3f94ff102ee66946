"""The engine's side of a tool call: ordering it once, asking about it, and logging its outcome."""
