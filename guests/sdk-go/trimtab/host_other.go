//go:build !wasip1

package trimtab

func observe(host Host, probe Probe) Observation {
	return host.(interface{ Probe(Probe) Observation }).Probe(probe)
}
