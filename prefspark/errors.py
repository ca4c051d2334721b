"""The one error that is the user's to fix."""


class UserError(Exception):
    """Bad input or settings. The command line prints the message alone and exits with 2."""
