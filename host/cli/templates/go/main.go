// Gives each ConfigMap a team.
package main

import "trimtab.dev/sdk/trimtab"

type Config struct {
	Team string `json:"team" description:"The team of a ConfigMap that names none."`
}

// describe says what the module touches. The host refuses anything else.
func describe(Config) (trimtab.Manifest, error) {
	maps := trimtab.To(trimtab.KindOf("v1", "ConfigMap"), trimtab.MayPatch)
	return trimtab.Manifest{Reconciles: []trimtab.Access{maps}}, nil
}

// reconcile decides about one object.
func reconcile(cx *trimtab.Context, config Config) (trimtab.Plan, error) {
	if team, hasTeam := cx.Object.Labels["team"]; hasTeam {
		return trimtab.NewPlan("it belongs to " + team), nil
	}
	label := trimtab.Map{"metadata": trimtab.Map{"labels": trimtab.Map{"team": config.Team}}}
	// Someone may give it a team between this decision and its write.
	return trimtab.NewPlan("it has no team", trimtab.Patch(cx.Object, label).IfUnchanged(cx.Object)), nil
}

var module = trimtab.Module[Config]{
	Name:        "MODULE_NAME",
	Version:     "0.1.0",
	Description: "Gives each ConfigMap a team",
	Describe:    describe,
	Reconcile:   reconcile,
}

func init() { trimtab.Register(module) }

func main() {}
