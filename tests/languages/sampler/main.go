// Does what the name of a Sample asks for. At admission it reports on the request, whatever the name.
package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"trimtab.dev/sdk/trimtab"
)

type Map = trimtab.Map

type Config struct {
	Word  string `json:"word" description:"What to say."`
	Times *int   `json:"times,omitempty"`
}

var (
	maps        = trimtab.KindOf("v1", "ConfigMap")
	secrets     = trimtab.KindOf("v1", "Secret")
	deployments = trimtab.KindOf("apps/v1", "Deployment")
	monitors    = trimtab.KindOf("example.com/v1", "Monitor")
	// As klog does, which k8s.io/api imports.
	_ = os.Args[0]
)

func describe(config Config) (trimtab.Manifest, error) {
	if config.Word == "bad" {
		return trimtab.Manifest{}, errors.New("word: it is bad")
	}
	manifest := trimtab.Operator(trimtab.KindOf("example.com/v1", "Sample"), maps)
	manifest.Uses = []trimtab.Access{trimtab.To(secrets, trimtab.MayCreate), trimtab.To(deployments), trimtab.To(monitors)}
	manifest.Optional = []trimtab.Kind{monitors}
	manifest.Finalizer = "oldCleanUp"
	manifest.ReportsViolations = true
	manifest.Mutates = true
	return manifest, nil
}

func everyAction(cx *trimtab.Context) trimtab.Plan {
	place := func(name string) trimtab.Ref { return maps.Named("default", name) }
	data := Map{"data": Map{"k": "new"}}
	old, _ := cx.Get(place("old"))

	plan := trimtab.NewPlan(strings.Join(cx.Changes(trimtab.Patch(old, data)), " "))
	made := plan.Add(trimtab.Apply(place("made"), data).Force().LeaveAlone("/data/k").Preflight())
	plan.Add(trimtab.Patch(old, data).IfUnchanged(old).BindUID(made, "/data/uid").Independent())
	plan.Add(trimtab.JSONPatch(place("listed"), []Map{{"op": "remove", "path": "/data/k"}}))
	plan.Add(trimtab.Create(secrets.Named("default", "password"), Map{}).IfAbsent().BindRandom("word", 8, "ab"))
	plan.Add(trimtab.DeleteWith(place("doomed"), trimtab.Orphan))
	plan.Add(trimtab.Assert(place("missing")))
	plan.Add(trimtab.Child(place("child"), data))
	plan.Add(trimtab.CreateOnlyChild(place("once"), data))
	plan.Add(trimtab.PruneChildren(place("kept")))
	label := plan.Add(trimtab.Patch(cx.Object, Map{"metadata": Map{"labels": Map{"a": "b"}}}))
	plan.Add(trimtab.Patch(cx.Object, Map{"status": Map{}}).OnStatus().BindGeneration(label, "/status/at"))
	plan.Add(trimtab.Event(cx.Object, "Done", "all is done"))
	plan.Add(trimtab.Warning(cx.Object, "Odd", "something is odd"))
	plan.Violates("tidy", "it is not tidy")
	plan.RequeueAfter(time.Minute)
	return plan
}

func halve(cx *trimtab.Context) (trimtab.Plan, error) {
	var sample struct {
		Spec struct {
			Size  int
			Halve bool
		}
	}
	err := cx.Unmutated.Decode(&sample)
	fields := Map{}
	if sample.Spec.Halve {
		fields["spec"] = Map{"size": sample.Spec.Size / 2}
	}
	return trimtab.NewPlan("as asked", trimtab.Mutate(fields)), err
}

func wanted(cx *trimtab.Context) (trimtab.Plan, error) {
	var sample struct{ Spec struct{ Value string } }
	if cx.Object.Decode(&sample) != nil || sample.Spec.Value == "" {
		return trimtab.Plan{}, errors.New("it has no value")
	}
	child := func(name string) trimtab.Action {
		return trimtab.Child(maps.Named("default", name), Map{"data": Map{"k": sample.Spec.Value}})
	}
	plan := trimtab.Wanted{
		Children:    []any{child("fixed").LeaveAlone("/data/k")},
		Status:      Map{"monitored": cx.Serves(monitors)},
		ReportReady: true,
	}.Plan()
	plan.Add(child("beside"))
	return plan, nil
}

func sizeOf(object trimtab.Object) (int, error) {
	var sample struct{ Spec struct{ Size int } }
	err := object.Decode(&sample)
	return sample.Spec.Size, err
}

func reviewed(object trimtab.Object, review trimtab.Review) (trimtab.Plan, error) {
	plan := trimtab.NewPlan("it is reviewed")
	message := review.Operation() + " by " + review.Username()
	if review.OldObject != nil {
		size, err := sizeOf(object)
		oldSize, oldErr := sizeOf(*review.OldObject)
		if err := errors.Join(err, oldErr); err != nil {
			return plan, err
		}
		message += fmt.Sprintf(", from size %d", oldSize)
		if size < oldSize {
			plan.Report(trimtab.Violation{Rule: "no-shrinking", Message: message, Severity: trimtab.SeverityHigh})
		}
	}
	plan.Report(trimtab.Violation{Rule: "reviewed", Message: message, Warn: true})
	return plan, nil
}

func reconcile(cx *trimtab.Context, config Config) (trimtab.Plan, error) {
	if cx.Review != nil {
		return reviewed(cx.Object, *cx.Review)
	}
	switch cx.Object.Name {
	case "config":
		times := 2
		if config.Times != nil {
			times = *config.Times
		}
		return trimtab.NewPlan(fmt.Sprintf("%sat %d", strings.Repeat(config.Word+" ", times), cx.Now.Year())), nil
	case "actions":
		return everyAction(cx), nil
	case "status":
		if cx.Standing == trimtab.Deleting {
			return trimtab.NewPlan("it goes", trimtab.RemoveFinalizer()), nil
		}
		said := trimtab.NewCondition("Said", true, "Asked", "it was said")
		return trimtab.NewPlan("it stays", trimtab.AddFinalizer(), trimtab.SetStatus(Map{"word": config.Word}, said)), nil
	case "halve":
		return halve(cx)
	case "wanted":
		return wanted(cx)
	case "crash":
		panic("the flux is too high")
	case "random":
		return trimtab.NewPlan(rand.Text()), nil
	case "random-again":
		_, err := rand.Read(make([]byte, 4))
		return trimtab.Plan{}, err
	case "count":
		all, err := trimtab.List[Map](cx, trimtab.Query{Kind: deployments, Selector: "app,!skip,tier notin (a, b)"})
		replicas := 0.0
		for _, deployment := range all {
			replicas += deployment["spec"].(Map)["replicas"].(float64)
		}
		return trimtab.NewPlan(fmt.Sprintf("%v replicas", replicas)), err
	case "probe":
		observation := cx.Probe(trimtab.Probe{Target: "tcp://db.example:5432"})
		return trimtab.NewPlan(observation.State + ": " + observation.Cause), nil
	case "sleep":
		time.Sleep(time.Hour)
		return trimtab.NewPlan("awake"), nil
	}
	return trimtab.Plan{}, errors.New("it cannot be done")
}

var module = trimtab.Module[Config]{Name: "sampler", Describe: describe, Reconcile: reconcile}

func init() { trimtab.Register(module) }

func main() {}
