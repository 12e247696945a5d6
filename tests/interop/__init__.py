"""Other people's clients against a real gateway process."""
