"""Other people's programs that some tests need."""

import os
import shutil

import pytest

# The shell needs a third of the CPU to open a page, because it builds no window for it.
CHROMIUM = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def missing(reason):
    """Skip on a user's machine. CI installs everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(*names):
    """The path of the first of these programs that is installed."""
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    return missing(f"{names[0]} is not installed")
