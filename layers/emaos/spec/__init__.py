"""Workflows as data: their format, their expressions and their validation."""
