"""The one door to models: prices, requests, providers."""
