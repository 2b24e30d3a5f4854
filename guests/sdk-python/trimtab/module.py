"""A module: its two functions, and the type of its config."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from .context import Context
from .manifest import Manifest
from .plan import Plan, Wanted

Config = TypeVar("Config")


@dataclass
class NoConfig:
    """The config of a module that has none."""


class Error(Exception):
    """Refuses a config, or says that no decision can be made.

    The host waits for a change, or with `retry` tries again with backoff. Any other exception counts as a bug,
    and is shown with its line.
    """

    def __init__(self, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.retry = retry


@dataclass(kw_only=True)
class Module(Generic[Config]):
    """Reconcile logic. The build looks for it as `module` in `app.py`."""

    name: str
    """The default name, and so the field manager."""
    config: type[Config]
    """A dataclass, whose fields give the config's schema."""
    describe: Callable[[Config], Manifest]
    reconcile: Callable[[Context, Config], Plan | Wanted]
    version: str = "0.1.0"
    description: str = ""

    def decide(self, cx: Context, config: Config) -> Plan:
        result = self.reconcile(cx, config)
        return Plan(wanted=result) if isinstance(result, Wanted) else result
