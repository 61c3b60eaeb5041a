package main

import (
	"fmt"
	"math"
	"slices"
)

// goal is a figure held against a bound.
type goal struct {
	measure, wanted, got string
	// verdict is empty if the figure was not measured.
	verdict string
}

func judge(measure, wanted, got string, value float64, met bool) goal {
	g := goal{measure: measure, wanted: wanted, got: got}
	if met || !math.IsNaN(value) {
		g.verdict = verdictOf(met)
	}
	return g
}

func verdictOf(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func atLeast(measure string, value, bound float64, unit string) goal {
	return judge(measure, fmt.Sprintf("at least %g%s", bound, unit), number(value)+unit, value, value >= bound)
}

func atMost(measure string, value, bound float64, unit string) goal {
	return judge(measure, fmt.Sprintf("at most %g%s", bound, unit), number(value)+unit, value, value <= bound)
}

func (r *results) goals() []goal {
	return slices.Concat(r.cpuGoals(), r.variantGoals(), r.latencyGoals(), r.scalingGoals())
}

func (r *results) cpuGoals() []goal {
	toHAProxy := slices.Concat(r.cpuRatios(groupPlain, zoneproxy, haproxy), r.cpuRatios(groupUntuned, zoneproxy, haproxy))
	tlsRatios := r.cpuRatios(groupTLS, tunedKafkaProxy, zoneproxy)
	own := func(name string) float64 { return r.figure(name, zoneproxy, sample.cpuMicros).median }
	return []goal{
		atLeast("Requests per CPU-second against tuned kafka-proxy, mean", geometricMean(r.cpuRatios(groupPlain, tunedKafkaProxy, zoneproxy)), 2.5, "x"),
		atLeast("Requests per CPU-second against default kafka-proxy, mean", geometricMean(r.cpuRatios(groupPlain, kafkaProxy, zoneproxy)), 5, "x"),
		atMost("CPU per request against HAProxy, mean", geometricMean(r.cpuRatios(groupPlain, zoneproxy, haproxy)), 1.1, "x"),
		atMost("CPU per request against HAProxy, worst plain or untuned row", slices.Max(toHAProxy), 1.15, "x"),
		atLeast("TLS requests per CPU-second against tuned kafka-proxy, mean", geometricMean(tlsRatios), 2, "x"),
		atLeast("TLS requests per CPU-second against tuned kafka-proxy, worst row", slices.Min(tlsRatios), 1, "x"),
		atMost("CPU per connection against HAProxy", r.cpuRatio("churn", zoneproxy, haproxy), 1.2, "x"),
		atLeast("TLS connections per CPU-second against tuned kafka-proxy, both with X25519", r.cpuRatio(classicalChurn().name, tunedKafkaProxy, zoneproxy), 1.2, "x"),
		atMost("CPU per connection with 20,000 overrides, against none", own(overridden(20_000).name)/own("churn"), 2, "x"),
		atMost("CPU for Metadata of 100,000 partitions against HAProxy", r.cpuRatio(metadata(100_000).name, zoneproxy, haproxy), 1.5, "x"),
	}
}

func (r *results) variantGoals() []goal {
	worst := func(group string) float64 {
		var ratios []float64
		for _, row := range rowsIn(group) {
			ratios = append(ratios, r.figure(row.name, zoneproxy, sample.cpuMicros).median/r.figure(row.like, zoneproxy, sample.cpuMicros).median)
		}
		return slices.Max(ratios)
	}
	return []goal{
		atMost("CPU of a routed fetch against a hinted one, one source, worst row", worst(groupRouted), 1.25, "x"),
		atMost("CPU of a routed fetch against a hinted one, two sources, worst row", worst(groupRouted2), 1.5, "x"),
		atMost("CPU with --count-by against without, worst row", worst(groupCounted), 1.1, "x"),
	}
}

type percentile struct {
	name string
	of   metric
}

func percentiles() []percentile { return []percentile{{"p50", sample.p50}, {"p99", sample.p99}} }

// latencyRows have one small request in flight in all.
func latencyRows() []row { return append(rowsIn(groupPlain)[:1], rowsIn(groupLatency)...) }

// latencyGoals take kafka-proxy at the better of its two settings.
func (r *results) latencyGoals() []goal {
	var goals []goal
	for _, row := range latencyRows() {
		for _, p := range percentiles() {
			added := func(target string) float64 { return r.added(row.name, target, p.of).median }
			own, peer, floor := added(zoneproxy), min(added(kafkaProxy), added(tunedKafkaProxy)), added(haproxy)
			goals = append(goals, judge(
				fmt.Sprintf("Added %s, %s", p.name, row.name), "at most 0.5x kafka-proxy, or 1.1x HAProxy",
				fmt.Sprintf("%sx, %sx", number(own/peer), number(own/floor)), own+peer+floor, own <= 0.5*peer || own <= 1.1*floor,
			))
		}
	}
	return goals
}

func (r *results) scalingGoals() []goal {
	tenfold := func(measure, group string, m metric) goal {
		rows := rowsIn(group)
		small, large := r.figure(rows[0].name, zoneproxy, m), r.figure(rows[1].name, zoneproxy, m)
		// A process that shrank has not grown by a negative factor.
		return atMost("Ten times the "+measure, max(large.median, 1)/max(small.median, 1), 10, "x")
	}
	return []goal{
		atMost("Resident memory once the first client is served", r.figure(idle(500).name, zoneproxy, sample.startMiB).median, 16, " MiB"),
		atMost("Memory of an idle connection, with 5,000 open", r.figure(idle(5_000).name, zoneproxy, sample.idleKiB).median, 10, " KiB"),
		tenfold("partitions: CPU per Metadata request", groupMetadata, sample.cpuMicros),
		tenfold("partitions: growth of peak memory", groupMetadata, sample.peakGrowth),
		tenfold("rules: CPU to start", groupRules, sample.startMicros),
		tenfold("rules: CPU per connection", groupRules, sample.cpuMicros),
		tenfold("rules: peak memory", groupRules, sample.peakMiB),
		tenfold("connections: CPU to open them", groupIdle, sample.cpuTotal),
		tenfold("connections: growth of memory", groupIdle, sample.growth),
		judge("Zone lookup among 10,000 blocks", "under 100 ns, no allocation",
			fmt.Sprintf("%s ns, %g allocations", number(r.lookup.nanos), r.lookup.allocations),
			r.lookup.nanos, r.lookup.nanos < 100 && r.lookup.allocations == 0),
	}
}
