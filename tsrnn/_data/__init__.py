"""From frames to panels and back: no networks."""
