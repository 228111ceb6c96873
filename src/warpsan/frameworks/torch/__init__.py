"""PyTorch, with every tensor in ordinary memory."""
