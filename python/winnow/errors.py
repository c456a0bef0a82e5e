"""What winnow raises. A wrong, broken or slow candidate is never one of these: it gets a verdict."""


class UsageError(ValueError):
    """A bad option, or a missing or malformed file."""


class InfrastructureError(RuntimeError):
    """The machine failed, and went on failing when asked again. It says nothing of the candidate."""


class DeadlineExceeded(TimeoutError):
    """The caller's deadline passed before there was a verdict. It says nothing of the candidate."""


class Cancelled(RuntimeError):
    """The call was cancelled while it ran, or its judge was closed."""
