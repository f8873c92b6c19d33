"""The simulated users, and what they may not give away."""
