"""What examines a plugin or a graph, or exports it."""
