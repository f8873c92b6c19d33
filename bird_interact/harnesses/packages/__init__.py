"""Task packages: exporting ours, and checking any."""
