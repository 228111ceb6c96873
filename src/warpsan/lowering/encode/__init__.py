"""From a flattened kernel to the engine's ops."""
