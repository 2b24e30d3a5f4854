package main

import (
	"testing"

	"trimtab.dev/sdk/trimtabtest"
)

func TestAMapWithoutATeamGetsOne(t *testing.T) {
	given := trimtabtest.Given{Object: `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`}
	plan, err := trimtabtest.Decide(t, module, Config{Team: "platform"}, given)
	if err != nil || len(plan.Actions) != 1 {
		t.Fatalf("got %+v and %v", plan, err)
	}
	if body := trimtabtest.JSON(t, plan.Actions[0].Body); body != `{"metadata":{"labels":{"team":"platform"}}}` {
		t.Errorf("got the patch %s", body)
	}
}
