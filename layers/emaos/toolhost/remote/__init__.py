"""Tools that are declared in emaos.yaml and live elsewhere."""
