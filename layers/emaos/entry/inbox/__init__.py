"""Runs that an upload to the bucket starts."""
