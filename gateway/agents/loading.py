"""Finding the agent classes in a user's module."""

import importlib
import inspect
import sys
import traceback
from pathlib import Path

from gateway.agents.agent import Agent
from gateway.agents.methods import find_methods
from gateway.errors import BadRequest


def load_agent_classes(module_name: str) -> list[type[Agent]]:
    """The agents of a module, named as for `import` from the working folder, or by its file."""
    path = Path(module_name)
    folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module_name)
    sys.path.insert(0, str(folder.absolute()))
    try:
        members = inspect.getmembers(importlib.import_module(name), inspect.isclass)
        classes = [c for _, c in members if issubclass(c, Agent) and not c.__module__.startswith("gateway.")]
        for cls in classes:
            find_methods(cls)  # a bad signature is reported now, not at the first call
    except Exception as error:
        raise BadRequest(f"cannot load --agents {module_name}: {_describe(error, folder)}") from error
    if not classes:
        raise BadRequest(f"--agents {module_name} has no subclass of Agent")
    return list(dict.fromkeys(classes))


def _describe(error: Exception, folder: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == folder.absolute()]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
