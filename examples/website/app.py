"""The module of module.rs, in Python. It takes the place of app.py in the folder of `trimtab new --lang python`."""

from trimtab import Context, Kind, Manifest, Module, NoConfig, Wanted


def describe(config: NoConfig) -> Manifest:
    return Manifest.operator(Kind("example.com/v1", "Website"), [Kind("apps/v1", "Deployment"), Kind("v1", "Service")])


def reconcile(cx: Context, config: NoConfig) -> Wanted:
    spec = cx.object["spec"]
    metadata = {"name": cx.object.name}
    labels = {"example.com/website": cx.object.name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": spec["image"]}]}}

    deployment = {"selector": {"matchLabels": labels}, "template": pod}
    children = [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}]
    if "port" in spec:
        service = {"selector": labels, "ports": [{"port": spec["port"]}]}
        children.append({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service})

    available = sum(child.get("status", {}).get("availableReplicas", 0) for child in cx.children())
    return Wanted(children, status={"available": available}, report_ready=True)


module = Module(name="website", config=NoConfig, describe=describe, reconcile=reconcile)
