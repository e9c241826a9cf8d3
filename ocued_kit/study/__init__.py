"""Studies with people: the file that defines one, the folder of its results, and their table."""
