"""One episode: its state, its two modes and its turns."""
