"""Whoever plays a trial: a model in the loop, a scripted reference agent, or a user's own."""
