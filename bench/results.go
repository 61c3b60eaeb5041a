package main

import (
	"math"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/bench/internal/load"
	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

// sample is one row run once through one target.
type sample struct {
	load.Result
	// started is read once the proxy has served its first client, and before and
	// after enclose the requests counted.
	started, before, after target.Usage
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (s sample) perSecond() float64   { return float64(s.Requests) / s.Elapsed.Seconds() }
func (s sample) cpuTotal() float64    { return micros(s.after.CPU - s.before.CPU) }
func (s sample) cpuMicros() float64   { return s.cpuTotal() / float64(s.Requests) }
func (s sample) startMicros() float64 { return micros(s.started.CPU) }
func (s sample) startMiB() float64    { return float64(s.started.Resident) / mib }
func (s sample) privateMiB() float64  { return float64(s.started.Private) / mib }
func (s sample) p50() float64         { return micros(s.P50) }
func (s sample) p99() float64         { return micros(s.P99) }
func (s sample) peakMiB() float64     { return float64(s.after.Peak) / mib }
func (s sample) peakGrowth() float64  { return float64(s.after.Peak - s.started.Resident) }
func (s sample) growth() float64      { return float64(s.after.Resident - s.started.Resident) }
func (s sample) idleKiB() float64     { return s.growth() / kib / float64(s.Requests) }

type metric func(sample) float64

type cell struct{ row, target string }

type results struct {
	rows     []row
	targets  []target.Target
	samples  map[cell][]sample
	failures map[cell]error
	lookup   lookupCost
}

func newResults(rows []row, targets []target.Target) *results {
	return &results{
		rows: rows, targets: targets, lookup: lookupCost{math.NaN(), math.NaN()},
		samples: make(map[cell][]sample), failures: make(map[cell]error),
	}
}

// figure is a median and half the range around it. It is NaN if it was not
// measured, and so is all that is computed from it.
type figure struct{ median, spread float64 }

func (r *results) figure(row, target string, m metric) figure {
	at := cell{row, target}
	var values []float64
	for _, s := range r.samples[at] {
		values = append(values, m(s))
	}
	n := len(values)
	if n == 0 || r.failures[at] != nil {
		return figure{math.NaN(), math.NaN()}
	}
	slices.Sort(values)
	return figure{median: (values[(n-1)/2] + values[n/2]) / 2, spread: (values[n-1] - values[0]) / 2}
}

// added is a latency less the median of the direct one.
func (r *results) added(row, target string, m metric) figure {
	f := r.figure(row, target, m)
	f.median -= r.figure(row, direct, m).median
	return f
}

// cpuRatio is how many times the CPU of target b that target a spends on a request.
func (r *results) cpuRatio(row, a, b string) float64 {
	return r.figure(row, a, sample.cpuMicros).median / r.figure(row, b, sample.cpuMicros).median
}

// cpuRatios covers all rows of a group, run or not, so that a part of it cannot meet a goal.
func (r *results) cpuRatios(group, a, b string) []float64 {
	var ratios []float64
	for _, row := range rowsIn(group) {
		ratios = append(ratios, r.cpuRatio(row.name, a, b))
	}
	return ratios
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}
