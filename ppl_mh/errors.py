"""What the package raises."""


class ModelError(ValueError):
    """A bad model, bad data or a bad start."""


class ConvergenceWarning(UserWarning):
    """The draws should not be trusted yet."""
