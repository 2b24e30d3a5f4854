"""What `reconcile` returns."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Literal

from .action import Action, Condition
from .object import Json

Severity = Literal["info", "low", "medium", "high", "critical"]


@dataclass(frozen=True)
class Violation:
    """A rule that the reconciled object breaks. The manifest must say that it reports any."""

    rule: str
    message: str
    _: KW_ONLY
    severity: Severity | None = None
    warn: bool = False
    """It never refuses a request, and never fails `trimtab plan`."""

    def to_json(self) -> Json:
        violation: Json = {"rule": self.rule, "message": self.message}
        if self.severity:
            violation["severity"] = self.severity
        if self.warn:
            violation["warn"] = True
        return violation


@dataclass
class Wanted:
    """The children and the status that an owner wants.

    The host creates, updates and prunes the children. It writes the status once they need no write.
    """

    children: Sequence[Json | Action] = ()
    """Whole manifests, or each an `Action.child`. A manifest with no namespace goes into its owner's."""
    status: Json | None = None
    """Replaces every field but the conditions and `observedGeneration`."""
    conditions: Sequence[Condition] = ()
    report_ready: bool = False
    """Has the host keep the condition Ready, from the children's readiness and the server's refusals."""

    def to_json(self) -> Json:
        return {
            "children": self.children,
            "status": self.status,
            "conditions": self.conditions,
            "reportReady": self.report_ready,
        }


@dataclass
class Plan:
    """The result of one decision. Its actions run in order, and stop at the first failure."""

    reason: str = ""
    """One line that says why, also when there is nothing to do."""
    actions: list[Action] = field(default_factory=list)
    wanted: Wanted | None = None
    """Is carried out after the actions."""
    violations: list[Violation] = field(default_factory=list)
    requeue: timedelta | None = None
    """Asks for another decision. A change to what the module read needs no such request."""

    def add(self, action: Action) -> int:
        """Appends an action, and gives its place, for a binding."""
        self.actions.append(action)
        return len(self.actions) - 1

    def to_json(self) -> Json:
        milliseconds = None if self.requeue is None else max(self.requeue // timedelta(milliseconds=1), 0)
        return {
            "reason": self.reason,
            "actions": self.actions,
            "wanted": self.wanted,
            "violations": self.violations,
            "requeueMs": milliseconds,
        }
