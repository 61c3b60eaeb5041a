package estimate

import (
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/check"
)

const (
	shownRows  = 10
	shownNames = 5
	// longestName is Kafka's limit for a topic. A group's name has none to speak of.
	longestName = 249
)

// String gives the report as a terminal shows it.
func (r Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Watched %s in %s, %s and %s for %v.\n", english.Plural(r.Brokers, "broker", ""), english.Plural(len(r.Zones), "zone", ""),
		english.Plural(r.TopicsSeen, "topic", ""), english.Plural(r.GroupsSeen, "group", ""), time.Duration(r.WindowSeconds*float64(time.Second)).Round(time.Second))
	out.WriteString(r.Warnings())
	r.writeTotals(&out)
	writeRows(&out, "topic", r.Topics, "replication\twrites\treads\tsavable", func(c Costs) []admin.Cost {
		return []admin.Cost{c.Replication, c.Writes, c.Reads, c.Savable}
	})
	writeRows(&out, "group", r.Groups, "reads\tsavable", func(c Costs) []admin.Cost { return []admin.Cost{c.Reads, c.Savable} })
	out.WriteString(r.Notes())
	return out.String()
}

// Warnings gives the gaps and findings, which should be read before the figures.
func (r Report) Warnings() string {
	var out strings.Builder
	for _, gap := range r.Gaps {
		if gap.MissingACL != "" {
			fmt.Fprintf(&out, "Missing ACL: %s", gap.MissingACL)
		} else {
			fmt.Fprintf(&out, "Not seen: %s", check.Printable(strings.ReplaceAll(gap.Failure, "\n", "; ")))
		}
		fmt.Fprintf(&out, "%s, so %s.\n", aside(gap.Names), gap.Effect)
	}
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "Check the setup: %s %s\n", check.Printable(f.Problem), check.Printable(f.Fix))
	}
	if r.TopicsSeen == 0 {
		out.WriteString("No topic was seen. If there are some, the login lacks Describe on them.\n")
	}
	return out.String()
}

// Notes gives the advice on Kafka's own selector, and the assumptions.
func (r Report) Notes() string {
	var out strings.Builder
	if r.Selector.Advice != "" {
		fmt.Fprintf(&out, "\nWithout a proxy\n  %s%s\n", r.Selector.Advice, aside(r.Selector.Groups))
	}
	out.WriteString("\nAssumptions\n")
	for _, a := range r.Assumptions {
		fmt.Fprintf(&out, "  - %s%s\n", a.Text, aside(a.Names))
	}
	return out.String()
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 3, ' ', 0) }

func (r Report) writeTotals(out *strings.Builder) {
	table := newTable(out)
	fmt.Fprintf(table, "\nAcross zones, at $%v a GB\trate\ta month\trange\n", r.PricePerGB)
	line := func(title string, cost admin.Cost, within Range) {
		span := dollars(within.Low) + " to " + dollars(within.High)
		if dollars(within.Low) == dollars(within.High) {
			span = "-"
		}
		fmt.Fprintf(table, "  %s\t%s/s\t%s\t%s\n", title, humanize.IBytes(uint64(max(cost.BytesPerSecond, 0))), dollars(cost.DollarsPerMonth), span)
	}
	line("replication", r.Replication, r.Ranges.Replication)
	line("writes", r.Writes, r.Ranges.Writes)
	line("reads", r.Reads, r.Ranges.Reads)
	line("savable, of the reads", r.Savable, r.Ranges.Savable)
	_ = table.Flush() // a Builder does not fail

	if r.bytesPerSecond() == 0 {
		out.WriteString("\nNothing was seen to cross zones.\n")
		return
	}
	fmt.Fprintf(out, "\nOf %s a month, zoneproxy can save %s (%.0f%%), if the consumers' libraries are ones that it steers.\n",
		dollars(r.Replication.DollarsPerMonth+r.Writes.DollarsPerMonth+r.Reads.DollarsPerMonth), dollars(r.Savable.DollarsPerMonth), 100*r.Savable.BytesPerSecond/r.bytesPerSecond())
}

func writeRows(out *strings.Builder, noun string, rows []Row, heads string, cells func(Costs) []admin.Cost) {
	if len(rows) == 0 {
		return
	}
	table := newTable(out)
	fmt.Fprintf(table, "\nDearest %ss, a month\t%s\n", noun, heads)
	for _, row := range rows[:min(len(rows), shownRows)] {
		fmt.Fprintf(table, "  %s", shownName(row.Name))
		for _, cost := range cells(row.Costs) {
			fmt.Fprintf(table, "\t%s", dollars(cost.DollarsPerMonth))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // a Builder does not fail
	if more := len(rows) - shownRows; more > 0 {
		fmt.Fprintf(out, "  and %d more, which --csv and --json list\n", more)
	}
}

func shownName(name string) string {
	if runes := []rune(name); len(runes) > longestName {
		name = string(runes[:longestName]) + "..."
	}
	return check.Printable(name)
}

// aside lists the first few names in brackets.
func aside(names []string) string {
	if len(names) == 0 {
		return ""
	}
	var shown []string
	for _, name := range names[:min(len(names), shownNames)] {
		shown = append(shown, shownName(name))
	}
	if more := len(names) - shownNames; more > 0 {
		shown = append(shown, fmt.Sprintf("%d more", more))
	}
	return " (" + english.WordSeries(shown, "and") + ")"
}

func dollars(amount float64) string {
	switch {
	case amount <= -0.005:
		return "-" + dollars(-amount)
	case amount <= 0:
		return "$0"
	case amount < 0.005:
		return "<$0.01"
	case amount < 10:
		return fmt.Sprintf("$%.2f", amount)
	}
	return "$" + humanize.Commaf(math.Round(amount))
}
