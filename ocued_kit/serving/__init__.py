"""`ocued play`: the game, or a study, in a browser with no notebook."""
