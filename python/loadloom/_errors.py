"""Errors and warnings."""

import os
import sys
import warnings


class Error(Exception):
    """What went wrong, where, and what to do about it."""

    __module__ = "loadloom"


class InputError(Error, ValueError):
    """A file, a table, a policy spec or an option is wrong."""

    __module__ = "loadloom"


class RunError(Error, RuntimeError):
    """A run could not be completed, as after an impossible decision."""

    __module__ = "loadloom"


class BudgetSpent(Error):
    """A `Problem` was asked to evaluate with nothing left of its budget."""

    __module__ = "loadloom"


class LoadloomWarning(UserWarning):
    """Input was ignored or skipped, or tasks did not finish."""

    __module__ = "loadloom"


def warn(message: str) -> None:
    """Warns at the line that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LoadloomWarning, stacklevel=level)
