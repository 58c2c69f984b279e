"""The one error that this package raises for what its caller gave it."""


class InputError(ValueError):
    """A file, an option or a row is wrong. The message says which, and the mend."""
