"""From frames to panels and back, without networks. `reading` directs the stages."""
