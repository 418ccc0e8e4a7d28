"""The one way in which a check says no."""


class Rejected(Exception):
    """The code is wrong, or the checker cannot show that it is right."""
