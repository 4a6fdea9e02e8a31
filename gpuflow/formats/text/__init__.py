"""Reading and printing text, for every format that is text."""
