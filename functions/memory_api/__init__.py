"""Answers the HTTP requests under /memory, which need the embedding model."""
