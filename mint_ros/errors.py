"""The exception for invalid user input."""


class InputError(Exception):
    """Invalid input. The message names the file, the field and the remedy; commands print it and exit with code 2."""
