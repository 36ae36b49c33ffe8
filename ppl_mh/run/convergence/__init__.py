"""What the draws alone cannot show, and whether to stop, go on or begin again."""
