"""The two ways in which a command ends badly, and their exit statuses."""


class UserError(Exception):
    """A mistake that the user can mend. The message is one line: the cause, then the mend."""

    exit_status = 2


class Unfinished(Exception):
    """A run stopped with work left. The message says why, and how to resume."""

    exit_status = 1
