"""The errors that this package raises for what its caller gave it, or asked of a model."""


class InputError(ValueError):
    """A file, an option or a row is wrong. The message says which, and how to fix it."""


class RequirementError(RuntimeError):
    """A verdict that require= names is not yes. The message says which, and why.

    `fit` has saved the model by then, if it was given an output.
    """
