"""New weights for existing events, one for each new parameter card."""
