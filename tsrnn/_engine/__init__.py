"""Architectures, weights and training. Knows nothing of frames or dates."""
