package main

import (
	"testing"

	"trimtab.dev/sdk/trimtabtest"
)

func TestReads(t *testing.T) {
	deployment := func(name string, replicas int, labels Map) any {
		metadata := Map{"name": name, "labels": labels}
		return Map{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": Map{"replicas": replicas}}
	}
	plan, err := trimtabtest.Decide(t, module, Config{Word: "a"}, trimtabtest.Given{
		Object: `{"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "count"}}`,
		Others: []any{
			deployment("a", 1, Map{"app": ""}),
			deployment("b", 2, Map{"app": "", "tier": "c"}),
			deployment("c", 4, Map{"app": "", "tier": "b"}),
			deployment("d", 8, Map{"app": "", "skip": ""}),
			deployment("e", 16, nil),
		},
	})
	if err != nil || plan.Reason != "3 replicas" {
		t.Fatalf("got %q and %v", plan.Reason, err)
	}
}
