"""Exceptions that do not indicate a bug."""

from collections.abc import Sequence


class UserError(Exception):
    """An input error that the user can fix. The message names the file or setting, and the cause."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this instead of a traceback."""
        return [str(self)]


class NotComputable(Exception):
    """The data cannot support an analysis. The message says why, and the rest of a study continues."""


def raise_if_errors(heading: str, messages: Sequence[str]) -> None:
    """Raise one `UserError` that lists all `messages`, unless there are none."""
    if len(messages) == 1:
        raise UserError(f"{heading}: {messages[0]}" if heading else messages[0])
    if messages:
        raise UserError("\n  ".join([f"{heading}:", *messages]))
