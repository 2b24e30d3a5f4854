// The module of module.rs, in Go. It takes the place of main.go in the folder of `trimtab new --lang go`.
package main

import (
	"fmt"
	"strings"

	"trimtab.dev/sdk/trimtab"
)

// copyOf is on a copy: its original's name, so that a namesake of the original takes its copies over.
const copyOf = "example.com/copy-of"

var (
	secrets    = trimtab.KindOf("v1", "Secret")
	namespaces = trimtab.KindOf("v1", "Namespace")
)

type Config struct {
	From string `json:"from" description:"The namespace of the originals, which have the label example.com/copy."`
	To   string `json:"to" description:"The label selector of the namespaces that get copies."`
}

// Secret is what is copied. The type of k8s.io/api would do as well.
type Secret struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Type string            `json:"type,omitempty"`
	Data map[string][]byte `json:"data,omitempty"`
}

func describe(config Config) (trimtab.Manifest, error) {
	originals := trimtab.To(secrets, trimtab.MayPatch)
	originals.Namespaces = []string{config.From}
	originals.Selector = "example.com/copy"
	copies := trimtab.To(secrets, trimtab.MayApply, trimtab.MayDelete)
	copies.Selector = copyOf
	return trimtab.Manifest{
		Reconciles: []trimtab.Access{originals},
		Uses:       []trimtab.Access{copies, {Kind: namespaces, Selector: config.To}},
		Finalizer:  "example.com/copies",
	}, nil
}

func reconcile(cx *trimtab.Context, config Config) (trimtab.Plan, error) {
	original := cx.Object
	mark := strings.TrimRight(original.Name[:min(len(original.Name), 63)], "-.")
	var secret Secret
	if err := original.Decode(&secret); err != nil {
		return trimtab.Plan{}, err
	}
	secret.Metadata.Labels = map[string]string{copyOf: mark}

	var plan trimtab.Plan
	if cx.Standing == trimtab.Active {
		plan.Add(trimtab.AddFinalizer())
	}
	// A stale read must neither copy an original that is gone, nor delete the copies of its namesake.
	plan.Add(trimtab.Assert(original).IfUnchanged(original))
	wanted := map[string]bool{}
	for _, namespace := range cx.List(trimtab.Query{Kind: namespaces, Selector: config.To}) {
		place := secrets.Named(namespace.Name, original.Name)
		if cx.Standing != trimtab.Active {
			// A cache may lack a copy that was just made. The server must confirm that there is none.
			if _, exists := cx.Get(place); !exists {
				plan.Add(trimtab.Assert(place))
			}
		} else if !namespace.IsDeleting && namespace.Name != config.From {
			wanted[namespace.Name] = true
			plan.Add(trimtab.Apply(place, secret).Force().Independent())
		}
	}
	for _, existing := range cx.List(trimtab.Query{Kind: secrets, Selector: copyOf + "=" + mark}) {
		if existing.Name == original.Name && !wanted[existing.Namespace] {
			plan.Add(trimtab.Delete(existing))
		}
	}

	plan.Reason = fmt.Sprintf("it belongs in %d other namespaces", len(wanted))
	if cx.Standing != trimtab.Active {
		plan.Reason = "its copies go with it"
		plan.Add(trimtab.RemoveFinalizer())
	}
	return plan, nil
}

func init() {
	trimtab.Register(trimtab.Module[Config]{Name: "secret-copier", Describe: describe, Reconcile: reconcile})
}

func main() {}
