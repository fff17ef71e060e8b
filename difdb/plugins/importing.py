"""Loading the modules and files that users name. Nothing else ever brings code in."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from difdb.errors import InputError
from difdb.plugins.functions import Source, WorkerError, define, forget

_loaded: dict[str, Source] = {}


def load_modules(names: Sequence[str]) -> None:
    """Load modules, .py files and .R files for the methods and generators that they define.

    A module loads once, and a file again whenever it has been edited.
    """
    for name in names:
        try:
            if name.endswith(".py"):
                path = Path(name).resolve()
                run_python_file(Source("python", path.as_posix(), path.read_bytes()))
            elif name.endswith((".R", ".r")):
                _load_r_file(name)
            else:
                importlib.import_module(name)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(
                f"Cannot load methods from {name!r}: {type(error).__name__}: {error}. Give an "
                "importable module, or the path of a .py or .R file that runs without error."
            ) from error


def run_python_file(source: Source) -> None:
    from difdb.plugins.python_functions import file_being_loaded

    if _loaded.get(source.path) == source:
        return
    _unload(source.path)
    # The whole path is the module's name, so that a file called random.py hides no other module.
    name = source.path.removesuffix(".py").replace(".", "_")
    spec = importlib.util.spec_from_file_location(name, source.path)
    assert spec
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    token = file_being_loaded.set(source)
    try:
        exec(compile(source.content, source.path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        file_being_loaded.reset(token)
    _loaded[source.path] = source


def _load_r_file(name: str) -> None:
    from difdb.plugins.pools import LoadError, lasting_workers
    from difdb.plugins.r_functions import describe_functions

    path = Path(name).resolve()
    try:
        source = Source("r", path.as_posix(), path.read_text(encoding="utf-8-sig").encode())
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not in UTF-8. Save it with that encoding.") from error
    if _loaded.get(source.path) == source:
        return
    _unload(source.path)
    try:
        with lasting_workers() as pool:
            defined = pool.read_r_file(source)
    except WorkerError as error:
        reason = error.reason if isinstance(error, LoadError) else error
        raise InputError(f"Cannot load methods from {name!r}: {reason}") from error
    for function in describe_functions(source, defined):
        define(function)
    _loaded[source.path] = source


def _unload(path: str) -> None:
    _loaded.pop(path, None)
    forget(path)
