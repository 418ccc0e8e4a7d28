"""The x86-64 processor with every modelled instruction registered."""

from . import x86_integer, x86_vector
from .x86_state import X86

__all__ = ["X86", "x86_integer", "x86_vector"]
