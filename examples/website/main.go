// The module of module.rs, in Go. It takes the place of main.go in the folder of `trimtab new --lang go`.
package main

import "trimtab.dev/sdk/trimtab"

type Map = trimtab.Map

func describe(trimtab.NoConfig) (trimtab.Manifest, error) {
	website := trimtab.KindOf("example.com/v1", "Website")
	return trimtab.Operator(website, trimtab.KindOf("apps/v1", "Deployment"), trimtab.KindOf("v1", "Service")), nil
}

func reconcile(cx *trimtab.Context, _ trimtab.NoConfig) (trimtab.Plan, error) {
	var website struct {
		Spec struct {
			Image string `json:"image"`
			Port  int    `json:"port"`
		} `json:"spec"`
	}
	if err := cx.Object.Decode(&website); err != nil {
		return trimtab.Plan{}, err
	}
	metadata := Map{"name": cx.Object.Name}
	labels := Map{"example.com/website": cx.Object.Name}
	pod := Map{"containers": []Map{{"name": "web", "image": website.Spec.Image}}}

	children := []any{Map{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
		"spec": Map{"selector": Map{"matchLabels": labels}, "template": Map{"metadata": Map{"labels": labels}, "spec": pod}},
	}}
	if website.Spec.Port != 0 {
		children = append(children, Map{
			"apiVersion": "v1", "kind": "Service", "metadata": metadata,
			"spec": Map{"selector": labels, "ports": []Map{{"port": website.Spec.Port}}},
		})
	}

	available := 0
	for _, child := range cx.Children() {
		var workload struct {
			Status struct{ AvailableReplicas int }
		}
		if err := child.Decode(&workload); err != nil {
			return trimtab.Plan{}, err
		}
		available += workload.Status.AvailableReplicas
	}
	return trimtab.Wanted{Children: children, Status: Map{"available": available}, ReportReady: true}.Plan(), nil
}

func init() {
	trimtab.Register(trimtab.Module[trimtab.NoConfig]{Name: "website", Describe: describe, Reconcile: reconcile})
}

func main() {}
