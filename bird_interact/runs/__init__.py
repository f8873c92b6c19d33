"""Many episodes, and the folders that hold them."""
