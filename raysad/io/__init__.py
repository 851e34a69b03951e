"""Users' files to checked tables, and models and results to and from folders."""
