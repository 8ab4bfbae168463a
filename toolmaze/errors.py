"""The ways in which a command ends badly, and their exit statuses."""


class _Brief(BaseException):
    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class Interrupted(_Brief, KeyboardInterrupt):
    """The user stopped a run."""


class UserError(_Brief, Exception):
    """A mistake that the user can mend. The message is one line: the cause, then the mend."""

    exit_status = 2


class Unfinished(_Brief, Exception):
    """A run stopped with work left. The message says why, and how to resume."""

    exit_status = 1


def missing_extra(what: str, extra: str) -> UserError:
    mend = f"In the ToolMaze checkout, run: pip install '.[{extra}]'"
    return UserError(f"{what} needs the `{extra}` extra. {mend}")
