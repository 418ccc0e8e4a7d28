"""Apart from the rest, so that catching an error imports no pandas."""


class FolderError(ValueError):
    """A folder that holds no readable result."""
