"""What both kinds of component need: answers for the host, and no secure random source."""

import json
import os
import random
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Any, NoReturn

from .module import Error

# A component has no files, so it can import only what was imported as it was built. `strptime` imports late.
import_module("_strptime")

NO_RANDOM = (
    "a module has no secure random source; have the host put a random value into a Secret, with `Action.bind_random`"
)


def refuse_random() -> ExitStack:
    """Makes `secrets`, `uuid4` and `os.urandom` fail, until the result is closed.

    They would give the same bytes for every object. Bytes that were drawn during the build would be no better.
    """

    def refuse(_size: int) -> NoReturn:
        raise RuntimeError(NO_RANDOM)

    undo = ExitStack()
    for module, name in [(os, "urandom"), (random, "_urandom")]:
        undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, refuse)
    return undo


def fix_the_seed() -> None:
    """Seeds `random` with a constant. componentize-py would seed it from the secure source before each call."""
    seed = random.seed
    seed(0)
    setattr(random, "seed", lambda *given: seed(*given) if given else None)  # noqa: B010


def _plain(value: Any) -> Any:
    if not hasattr(value, "to_json"):
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
    return value.to_json()


encode = json.JSONEncoder(default=_plain, allow_nan=False).encode


def answer(call: Callable[[], object]) -> str:
    """The JSON of what `call` returns or raises."""
    try:
        return encode({"ok": call()})
    except Error as error:
        return encode({"error": str(error), "retry": error.retry})
    except Exception as error:  # noqa: BLE001
        message = f"it raised {type(error).__name__}{_authors_line(error)}: {error}"
        return encode({"error": message, "retry": True})


def _authors_line(error: Exception) -> str:
    """The innermost line in the author's folder, which the build mounts as `/0`."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith("/0/"):
            place = f" at {frame.f_code.co_filename.removeprefix('/0/')}:{line}"
    return place
