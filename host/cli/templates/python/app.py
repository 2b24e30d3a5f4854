"""Gives each ConfigMap a team."""

from dataclasses import dataclass, field

from trimtab import Access, Action, Context, Kind, Manifest, Module, Plan


@dataclass
class Config:
    team: str = field(metadata={"description": "The team of a ConfigMap that names none."})


def describe(config: Config) -> Manifest:
    """Says what the module touches. The host refuses anything else."""
    return Manifest(reconciles=[Access(Kind("v1", "ConfigMap"), ["patch"])])


def reconcile(cx: Context, config: Config) -> Plan:
    """Decides about one object."""
    if team := cx.object.labels.get("team"):
        return Plan(f"it belongs to {team}")
    label = {"metadata": {"labels": {"team": config.team}}}
    # Someone may give it a team between this decision and its write.
    return Plan("it has no team", [Action.patch(cx.object, label).if_unchanged(cx.object)])


module = Module(
    name="MODULE_NAME",
    description="Gives each ConfigMap a team",
    config=Config,
    describe=describe,
    reconcile=reconcile,
)
