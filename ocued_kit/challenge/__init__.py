"""Players that read the kitchen's grid view: the preset `challenge`, and the rule followers."""
