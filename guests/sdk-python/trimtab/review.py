"""What a module is told at admission."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from .object import Json, Object

Operation = Literal["CREATE", "UPDATE"]
Purpose = Literal["judge", "mutate"]


class UserInfo(TypedDict, total=False):
    username: str
    uid: str
    groups: list[str]
    extra: dict[str, list[str]]


class GroupVersionKind(TypedDict, total=False):
    group: str
    version: str
    kind: str


class GroupVersionResource(TypedDict, total=False):
    group: str
    version: str
    resource: str


class AdmissionRequest(TypedDict, total=False):
    """Kubernetes' own without its objects, as `request` is in a ValidatingAdmissionPolicy.

    What is empty may be absent.
    """

    operation: Operation
    userInfo: UserInfo
    kind: GroupVersionKind
    resource: GroupVersionResource
    subResource: str
    name: str
    namespace: str
    dryRun: bool
    options: Json


@dataclass(frozen=True)
class Review:
    """A request to store the reconciled object, as admission sees it.

    The plan's violations refuse it or warn, and the plan's changes to that object become the patch.
    """

    request: AdmissionRequest
    old_object: Object | None
    """The stored object, or None for a create."""

    @property
    def operation(self) -> Operation:
        return self.request["operation"]

    @property
    def username(self) -> str:
        """That of the user who sent the request."""
        return self._user.get("username") or ""

    @property
    def groups(self) -> list[str]:
        """Those of the user who sent the request."""
        return self._user.get("groups") or []

    @property
    def is_dry_run(self) -> bool:
        """Whether the server will store nothing."""
        return bool(self.request.get("dryRun"))

    @property
    def _user(self) -> UserInfo:
        return self.request.get("userInfo") or {}
