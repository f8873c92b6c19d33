"""Finding the files of a database by its name, and having it loaded once."""
