package trimtabtest

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// A comma between parentheses does not end a term.
	terms = regexp.MustCompile(`(?:[^,(]|\([^)]*\))+`)
	term  = regexp.MustCompile(`^\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=|in\b|notin\b)\s*\(?([^()]*)\)?)?\s*$`)
)

// matches says whether labels meet a selector as kubectl takes it.
func (host *host) matches(selector string, labels map[string]string) bool {
	for _, text := range terms.FindAllString(selector, -1) {
		parts := term.FindStringSubmatch(text)
		if parts == nil {
			host.t.Fatalf("bad label selector `%s`", selector)
		}
		not, key, operator := parts[1], parts[2], parts[3]
		value, holds := labels[key]
		if operator != "" {
			values := strings.Split(strings.ReplaceAll(parts[4], " ", ""), ",")
			holds = holds && slices.Contains(values, value)
		}
		if holds == (not == "!" || operator == "!=" || operator == "notin") {
			return false
		}
	}
	return true
}
