package routing

import (
	"regexp"
	"strings"
)

// Patterns is a set of globs, in which * is any text and ? any character.
// The zero value matches nothing.
type Patterns struct {
	globs []string
	re    *regexp.Regexp
}

// NewPatterns compiles globs. Every string is a valid glob.
func NewPatterns(globs ...string) Patterns {
	if len(globs) == 0 {
		return Patterns{}
	}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	quoted := make([]string, len(globs))
	for i, glob := range globs {
		quoted[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(glob, "?")))
	}
	return Patterns{globs, regexp.MustCompile(`(?s)^(?:` + strings.Join(quoted, "|") + `)$`)}
}

// Empty reports whether the set has no globs.
func (p Patterns) Empty() bool { return p.re == nil }

// Match reports whether any glob matches all of s.
func (p Patterns) Match(s string) bool { return p.re != nil && p.re.MatchString(s) }

func (p Patterns) String() string { return strings.Join(p.globs, ",") }
