"""Text in and out: users' files, values in prose, and sentences."""
