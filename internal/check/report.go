package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Report is the outcome of a check, as --json prints it.
type Report struct {
	// OK is false if the check could not be made, or a finding fails it.
	OK bool `json:"ok"`
	// Error is why the check could not be made.
	Error    string    `json:"error,omitempty"`
	Brokers  []Broker  `json:"brokers"`
	Topics   int       `json:"topics"`
	Findings []Finding `json:"findings"`
	// Gaps never fail the check: a login may rightly be refused some questions.
	Gaps []Gap `json:"gaps"`
}

// Verdict says which findings count.
type Verdict struct {
	// Strict makes warnings fail the check.
	Strict bool
	// Ignore drops the findings with these codes.
	Ignore []string
}

// Validate refuses a code that does not exist.
func (v Verdict) Validate() error {
	for _, code := range v.Ignore {
		if !slices.Contains(Codes(), Code(code)) {
			return fmt.Errorf("ignore: %q is not a finding's code: use one of %v", code, Codes())
		}
	}
	return nil
}

// Report weighs findings. cluster is nil if none was asked.
func (v Verdict) Report(findings []Finding, cluster *Cluster) Report {
	report := Report{OK: true, Brokers: []Broker{}, Findings: []Finding{}, Gaps: []Gap{}}
	if cluster != nil {
		report.Brokers, report.Topics = cluster.Brokers, len(cluster.Topics)
		report.Gaps = append(report.Gaps, cluster.Gaps...)
	}
	for _, f := range findings {
		if !slices.Contains(v.Ignore, string(f.Code)) {
			report.Findings = append(report.Findings, f)
			report.OK = report.OK && f.Severity == Warning && !v.Strict
		}
	}
	return report
}

// String gives the report as a terminal shows it.
func (r Report) String() string {
	var out strings.Builder
	if racks := slices.DeleteFunc(slices.Sorted(maps.Keys(byRack(r.Brokers))), func(rack string) bool { return rack == "" }); len(r.Brokers) == 0 {
		out.WriteString("Checked the settings alone.\n")
	} else {
		fmt.Fprintf(&out, "Checked the settings against %s, %s and %s.\n", count(len(r.Brokers), "broker"), count(len(racks), "rack"), count(r.Topics, "topic"))
	}
	for _, gap := range r.Gaps {
		fmt.Fprintf(&out, "Could not learn %s.\n  %s failed: %s\n", gap.Unchecked, gap.Request, Printable(strings.ReplaceAll(gap.Reason, "\n", "; ")))
	}
	bySeverity := map[Severity]int{}
	for _, f := range r.Findings {
		bySeverity[f.Severity]++
		fmt.Fprintf(&out, "\n%s %s\n  %s\n  Fix: %s\n", f.Severity, f.Code, Printable(f.Problem), Printable(f.Fix))
	}
	if len(r.Findings) == 0 {
		out.WriteString("No problems found.\n")
	} else {
		fmt.Fprintf(&out, "\n%s, %s.\n", count(bySeverity[Error], "error"), count(bySeverity[Warning], "warning"))
	}
	return out.String()
}

// Printable keeps a broker's text from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
