"""One function for each command: read, run a detector where asked, write."""
