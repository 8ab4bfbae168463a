"""Ways for other programs to drive an environment."""
