"""Keeps text from a server, a model or a file from acting on the terminal."""


def printable(line: str) -> str:
    """With a space for each control code, line breaks included."""
    return "".join(character if character.isprintable() else " " for character in line)
