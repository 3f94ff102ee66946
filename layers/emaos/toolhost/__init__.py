"""The side that runs a project's code: declaring tools, importing them, and making their calls."""
