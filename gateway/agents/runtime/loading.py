"""Finding the agent classes in a user's module."""

import importlib.util
import inspect
import sys
import traceback
from pathlib import Path

from gateway.agents.agent import Agent
from gateway.agents.methods import find_methods
from gateway.errors import BadRequest


def load_agent_classes(module_name: str) -> list[type[Agent]]:
    """The agents of a module, named as for `import` from the working folder, or by its path."""
    path = Path(module_name)
    is_path = path.suffix == ".py" or path.name != module_name
    if is_path and not path.exists():
        raise BadRequest(f"cannot load --agents {module_name}: there is no {path.absolute()}")
    folder, name = (path.parent, path.name.removesuffix(".py")) if is_path else (Path(), module_name)
    # Last, so that a file such as mcp.py cannot stand in for a package that the gateway imports later.
    sys.path.append(str(folder.absolute()))
    try:
        _check_name_leads_to(folder / f"{name}.py")
        members = inspect.getmembers(importlib.import_module(name), inspect.isclass)
        classes = [c for _, c in members if issubclass(c, Agent) and not c.__module__.startswith("gateway.")]
        for cls in classes:
            find_methods(cls)  # a bad signature is reported now, not at the first call
    except (Exception, SystemExit) as error:
        raise BadRequest(f"cannot load --agents {module_name}: {_describe(error, folder)}") from error
    if not classes:
        raise BadRequest(f"--agents {module_name} has no subclass of Agent")
    return list(dict.fromkeys(classes))


def _check_name_leads_to(file: Path) -> None:
    if not file.is_file():
        return
    if "." in file.stem:
        raise ImportError(f"rename {file.name}: a module's name has no dot")
    found = importlib.util.find_spec(file.stem)
    if found and Path(found.origin or "").resolve() != file.resolve():
        raise ImportError(f"rename {file.name}: Python already has a module {file.stem}")


def _describe(error: BaseException, folder: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == folder.absolute()]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
