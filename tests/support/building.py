"""Building the distribution from this checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build(folder, *arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, *arguments, ROOT],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
