"""One episode, played over the ports."""
