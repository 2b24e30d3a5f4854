"""Write a Trimtab module as two plain functions.

`describe` says what the module touches, and `reconcile` turns one object into a `Plan`, or into the children and
status that it wants. Neither does I/O, so `trimtab.testing` can run both natively.
"""

from .action import Action, Condition
from .context import Context, Observation, Standing
from .manifest import Access, Children, History, Manifest
from .module import Error, Module, NoConfig
from .object import Json, Kind, Object, Ref
from .plan import Plan, Severity, Violation, Wanted
from .review import AdmissionRequest, Operation, Purpose, Review

__all__ = [
    "Access",
    "Action",
    "AdmissionRequest",
    "Children",
    "Condition",
    "Context",
    "Error",
    "History",
    "Json",
    "Kind",
    "Manifest",
    "Module",
    "NoConfig",
    "Object",
    "Observation",
    "Operation",
    "Plan",
    "Purpose",
    "Ref",
    "Review",
    "Severity",
    "Standing",
    "Violation",
    "Wanted",
]
