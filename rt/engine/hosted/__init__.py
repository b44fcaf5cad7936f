"""What the engine keeps of plugins that it cannot audit, whatever their format."""
