package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

const absent = "-"

// number gives three significant digits, or a whole number.
func number(v float64) string {
	if math.IsNaN(v) {
		return absent
	}
	decimals := 0
	for limit := 100.0; math.Abs(v) < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

func (f figure) String() string {
	if f.spread > 0 && !math.IsNaN(f.median) {
		return fmt.Sprintf("%s ±%.0f%%", number(f.median), 100*f.spread/math.Abs(f.median))
	}
	return number(f.median)
}

// table gives Markdown, without the lines and columns that hold no figure.
func table(title string, header []string, lines [][]string) string {
	isFigure := func(text string) bool { return text != absent }
	lines = slices.DeleteFunc(lines, func(line []string) bool { return !slices.ContainsFunc(line[1:], isFigure) })
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n### %s\n\n", title)
	for _, line := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, lines) {
		for column, text := range line {
			if slices.ContainsFunc(lines, func(other []string) bool { return isFigure(other[column]) }) {
				fmt.Fprintf(&out, "| %s ", text)
			}
		}
		out.WriteString("|\n")
	}
	return out.String()
}

// line gives a label and a cell for each target.
func line(label string, targets []target.Target, text func(target string) string) []string {
	cells := []string{label}
	for _, t := range targets {
		cells = append(cells, text(t.Name))
	}
	return cells
}

func header(label string, targets []target.Target) []string {
	return line(label, targets, func(name string) string { return name })
}

func (r *results) proxies() []target.Target {
	return slices.DeleteFunc(slices.Clone(r.targets), func(t target.Target) bool { return !t.IsProxy() })
}

// metricTable leaves out the rows for which metricOf gives nil.
func (r *results) metricTable(title string, targets []target.Target, metricOf func(row) metric) string {
	var lines [][]string
	for _, row := range r.rows {
		if m := metricOf(row); m != nil {
			lines = append(lines, line(row.name, targets, func(t string) string { return r.figure(row.name, t, m).String() }))
		}
	}
	return table(title, header("Row", targets), lines)
}

func (r *results) markdown() string {
	always := func(m metric) func(row) metric { return func(row) metric { return m } }
	return r.goalTable() +
		r.metricTable("Proxy CPU per request, µs", r.proxies(), always(sample.cpuMicros)) +
		r.ratioTable() +
		r.metricTable("Requests per second", r.targets, always(sample.perSecond)) +
		r.latencyTable() +
		r.metricTable("Cores per GB/s of records", r.proxies(), coresPerGB) +
		r.metricTable("Memory per idle connection, KiB", r.proxies(), idleMemory) +
		r.metricTable("Private memory once the first client is served, MiB", r.proxies(), startMemory) +
		r.metricTable("Peak memory, MiB", r.proxies(), peakMemory) +
		r.failureTable()
}

func coresPerGB(r row) metric {
	if r.recordBytes() == 0 {
		return nil
	}
	return func(s sample) float64 { return s.cpuMicros() * 1e3 / float64(r.recordBytes()) }
}

func idleMemory(r row) metric {
	if r.group != groupIdle {
		return nil
	}
	return sample.idleKiB
}

func peakMemory(r row) metric {
	if r.checks {
		return nil
	}
	return sample.peakMiB
}

func startMemory(r row) metric {
	if r.name != idle(500).name {
		return nil
	}
	return sample.privateMiB
}

func (r *results) goalTable() string {
	var lines [][]string
	for _, g := range r.goals() {
		if g.verdict != "" {
			lines = append(lines, []string{g.measure, g.wanted, g.got, g.verdict})
		}
	}
	text := table("Targets", []string{"Measure", "Target", "Measured", "Verdict"}, lines)
	if left := len(r.goals()) - len(lines); left > 0 && text != "" {
		text += fmt.Sprintf("\n%d of the %d targets were not measured.\n", left, len(r.goals()))
	}
	return text
}

func (r *results) ratioTable() string {
	peers := slices.DeleteFunc(r.proxies(), func(t target.Target) bool { return t.Name == zoneproxy })
	var lines [][]string
	for _, row := range r.rows {
		lines = append(lines, line(row.name, peers, func(t string) string { return number(r.cpuRatio(row.name, t, zoneproxy)) }))
	}
	for _, group := range []string{groupPlain, groupTLS, groupUntuned} {
		lines = append(lines, line("**mean of "+group+"**", peers, func(t string) string {
			return number(geometricMean(r.cpuRatios(group, t, zoneproxy)))
		}))
	}
	return table("CPU per request as a multiple of zoneproxy's", header("Row", peers), lines)
}

func (r *results) latencyTable() string {
	var lines [][]string
	for _, row := range latencyRows() {
		for _, p := range percentiles() {
			lines = append(lines, line(row.name+" "+p.name, r.targets, func(t string) string {
				if t == direct {
					return r.figure(row.name, t, p.of).String()
				}
				return r.added(row.name, t, p.of).String()
			}))
		}
	}
	return table("Direct round trip, and what each proxy adds, µs", header("Row", r.targets), lines)
}

func (r *results) failureTable() string {
	var lines [][]string
	for _, row := range r.rows {
		for _, t := range r.targets {
			if err := r.failures[cell{row.name, t.Name}]; err != nil {
				cause, _, _ := strings.Cut(err.Error(), "\n")
				lines = append(lines, []string{row.name, t.Name, cause})
			}
		}
	}
	return table("Failures", []string{"Row", "Target", "Cause"}, lines)
}
