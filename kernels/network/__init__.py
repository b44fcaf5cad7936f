"""The speech network: its features, its layers, and the enhancer that runs them."""
