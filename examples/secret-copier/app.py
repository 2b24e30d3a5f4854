"""The module of module.rs, in Python. It takes the place of app.py in the folder of `trimtab new --lang python`."""

from dataclasses import dataclass, field

from trimtab import Access, Action, Context, Kind, Manifest, Module, Plan

SECRET = Kind("v1", "Secret")
NAMESPACE = Kind("v1", "Namespace")
# On a copy: its original's name, so that a namesake of the original takes its copies over.
COPY_OF = "example.com/copy-of"


@dataclass
class Config:
    source: str = field(metadata={"alias": "from", "description": "The namespace of the originals."})
    to: str = field(metadata={"description": "The label selector of the namespaces that get copies."})


def describe(config: Config) -> Manifest:
    return Manifest(
        reconciles=[Access(SECRET, ["patch"], namespaces=[config.source], selector="example.com/copy")],
        uses=[Access(SECRET, ["apply", "delete"], selector=COPY_OF), Access(NAMESPACE, selector=config.to)],
        finalizer="example.com/copies",
    )


def reconcile(cx: Context, config: Config) -> Plan:
    original = cx.object
    mark = original.name[:63].rstrip("-.")
    namespaces = cx.list(NAMESPACE, selector=config.to)
    copies = [copy for copy in cx.list(SECRET, selector=f"{COPY_OF}={mark}") if copy.name == original.name]
    # A stale read must neither copy an original that is gone, nor delete the copies of its namesake.
    confirm = Action.assert_(original).if_unchanged(original)

    if cx.standing != "active":
        # A cache may lack a copy that was just made. The server must confirm that there is none.
        places = [SECRET.named(namespace.name, original.name) for namespace in namespaces]
        unseen = [Action.assert_(place) for place in places if cx.get(place) is None]
        return Plan("its copies go with it", [confirm, *unseen, *map(Action.delete, copies), Action.remove_finalizer()])

    wanted = {namespace.name for namespace in namespaces if not namespace.is_deleting} - {config.source}
    body = {"metadata": {"labels": {COPY_OF: mark}}, "type": original.get("type"), "data": original.get("data")}
    plan = Plan(f"it belongs in {len(wanted)} other namespaces", [Action.add_finalizer(), confirm])
    for name in sorted(wanted):
        plan.add(Action.apply(SECRET.named(name, original.name), body).force().independent())
    for copy in copies:
        if copy.namespace not in wanted:
            plan.add(Action.delete(copy))
    return plan


module = Module(name="secret-copier", config=Config, describe=describe, reconcile=reconcile)
