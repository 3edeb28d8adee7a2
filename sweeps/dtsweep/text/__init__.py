"""Text for people: error messages, words and numbers, and the terminal."""
