package main

import (
	"testing"

	"trimtab.dev/sdk/trimtab"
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

func sized(size int) Map {
	metadata := Map{"name": "a", "namespace": "shop"}
	return Map{"apiVersion": "example.com/v1", "kind": "Sample", "metadata": metadata, "spec": Map{"size": size}}
}

// contextOf gives what a module sees.
func contextOf(t *testing.T, given trimtabtest.Given) (seen *trimtab.Context) {
	watcher := module
	watcher.Reconcile = func(cx *trimtab.Context, _ Config) (trimtab.Plan, error) {
		seen = cx
		return trimtab.Plan{}, nil
	}
	if _, err := trimtabtest.Decide(t, watcher, Config{}, given); err != nil {
		t.Fatal(err)
	}
	return seen
}

func expectJSON(t *testing.T, value any, expected string) {
	t.Helper()
	if text := trimtabtest.JSON(t, value); text != expected {
		t.Errorf("got %s, and not %s", text, expected)
	}
}

func TestReviewOfAnUpdate(t *testing.T) {
	review := &trimtabtest.Review{OldObject: sized(8), Username: "alice"}
	plan, err := trimtabtest.Decide(t, module, Config{}, trimtabtest.Given{Object: sized(4), Review: review})
	if err != nil {
		t.Fatal(err)
	}
	refusal := `{"rule":"no-shrinking","message":"UPDATE by alice, from size 8","severity":"high"}`
	warning := `{"rule":"reviewed","message":"UPDATE by alice, from size 8","warn":true}`
	expectJSON(t, plan.Violations, "["+refusal+","+warning+"]")
}

func TestReviewOfACreateWithNoName(t *testing.T) {
	pod := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "a-"}}`
	cx := contextOf(t, trimtabtest.Given{Object: pod, Review: &trimtabtest.Review{}})
	review := cx.Review
	expectJSON(t, []any{review.Operation(), review.OldObject, review.IsDryRun()}, `["CREATE",null,false]`)
	expectJSON(t, []any{review.Username(), review.Groups()}, `["test-user",["system:authenticated"]]`)
	expectJSON(t, review.Request.Kind, `{"group":"","version":"v1","kind":"Pod"}`)
	expectJSON(t, []any{cx.Object.Name, review.Request.Name}, `["a-xxxxx",""]`)
	shown := `{"apiVersion":"v1","kind":"Pod","metadata":{"generateName":"a-","name":"a-xxxxx"}}`
	expectJSON(t, cx.List(trimtab.Query{Kind: cx.Object.Kind}), "["+shown+"]")
}

func TestReviewWithAGivenRequest(t *testing.T) {
	request := trimtab.AdmissionRequest{DryRun: true}
	review := &trimtabtest.Review{OldObject: sized(8), Groups: []string{"ops"}, Request: request}
	cx := contextOf(t, trimtabtest.Given{Object: sized(4), Review: review, Purpose: trimtab.ToJudge})
	expectJSON(t, []any{cx.Review.Groups(), cx.Review.IsDryRun(), cx.Purpose}, `[["ops"],true,"judge"]`)
	expectJSON(t, []any{cx.Review.Request.Kind.Group, cx.Review.Request.Namespace}, `["example.com","shop"]`)
	expectJSON(t, []any{cx.Object.Name, cx.Review.Request.Name}, `["a","a"]`)
	found, _ := cx.Get(cx.Object.Ref)
	incoming := trimtabtest.JSON(t, sized(4))
	expectJSON(t, found, incoming)
	expectJSON(t, cx.List(trimtab.Query{Kind: cx.Object.Kind}), "["+incoming+"]")
}

func TestOptionsHaveTheHostsKeys(t *testing.T) {
	pods := trimtab.Access{Kind: trimtab.KindOf("v1", "Pod"), PodTemplates: true}
	expectJSON(t, pods, `{"apiVersion":"v1","kind":"Pod","podTemplates":true}`)
	write := trimtab.Patch(maps.Named("", "a"), nil).FinalWrite()
	expectJSON(t, write, `{"verb":"patch","target":{"apiVersion":"v1","kind":"ConfigMap","name":"a"},"final":true}`)
}
