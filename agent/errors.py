"""Failures that are expected. Each message names the cause and the way out."""


class AgentError(Exception):
    """Shown to the user as one message, without a traceback."""

    exit_code = 1


class InputError(AgentError):
    """The config, an argument or a user's file is at fault."""

    exit_code = 2


class BusyError(AgentError):
    """Another process holds the folder."""


class DeadEndError(AgentError):
    """Resuming the run would only fail in the same way."""
