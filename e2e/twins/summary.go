// Package twins shows that an application cannot tell the proxy from the brokers.
//
// Each scenario runs one library three ways at once: directly, which is the control, and through a proxy
// in steer mode and in observe mode. What the three applications saw is then compared.
package twins

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// A summary is what the members of one group saw, without what the timing of a run decides:
// how partitions interleave, which member got which, and how often an error was told.
type summary struct {
	// partitions tells each partition's records and ends, and the commands between them, in order.
	partitions map[int32][]step
	// rebalances lists, for each member, how many partitions it gained (+) and lost (-).
	rebalances [][]string
	errors     []string // their classes, sorted
}

// A step is a run of records at consecutive offsets, an end or a command.
type step struct {
	kind        app.Kind
	first, last int64  // offsets
	values      uint32 // a checksum of the records' values
	command     string
}

func (s step) String() string {
	switch s.kind {
	case app.Record:
		return fmt.Sprintf("%d-%d#%04x", s.first, s.last, s.values&0xffff)
	case app.End:
		return fmt.Sprintf("end@%d", s.first)
	default:
		return "(" + s.command + ")"
	}
}

// summarize takes each member's events, on a topic of that many partitions.
func summarize(partitions int, members ...[]app.Event) summary {
	s := summary{partitions: map[int32][]step{}, rebalances: make([][]string, len(members))}
	for i, events := range members {
		for _, e := range events {
			if sign, ok := map[app.Kind]string{app.Assigned: "+", app.Revoked: "-"}[e.Kind]; ok {
				s.rebalances[i] = append(s.rebalances[i], fmt.Sprint(sign, len(e.Partitions)))
			}
		}
	}

	events := slices.Concat(members...)
	slices.SortStableFunc(events, func(a, b app.Event) int { return a.At.Compare(b.At) })
	reassigned := map[int32]bool{} // since the partition's last end
	for _, e := range events {
		switch steps := s.partitions[e.Partition]; e.Kind {
		case app.Record:
			s.partitions[e.Partition] = withRecord(steps, e)
		case app.End:
			// Each new owner finds the same end again.
			end := step{kind: app.End, first: e.Offset}
			if !reassigned[e.Partition] || len(steps) == 0 || steps[len(steps)-1] != end {
				s.partitions[e.Partition] = append(steps, end)
			}
			reassigned[e.Partition] = false
		case app.Assigned:
			for _, p := range e.Partitions {
				reassigned[p] = true
			}
		case app.Applied:
			for p := range int32(partitions) {
				s.partitions[p] = append(s.partitions[p], step{kind: app.Applied, command: e.Command})
			}
		case app.Error:
			// librdkafka can cut its own next login when it loses a coordinator.
			if e.Class == "error_cb:_AUTHENTICATION" && strings.Contains(e.Message, "Broker transport failure") {
				e.Class = "error_cb:_TRANSPORT"
			}
			if e.Fatal {
				e.Class = "fatal " + e.Class
			}
			s.errors = append(s.errors, e.Class)
		}
	}
	slices.Sort(s.errors)
	s.errors = slices.Compact(s.errors)
	return s
}

func withRecord(steps []step, record app.Event) []step {
	if n := len(steps); n == 0 || steps[n-1].kind != app.Record || steps[n-1].last != record.Offset-1 {
		steps = append(steps, step{kind: app.Record, first: record.Offset})
	}
	run := &steps[len(steps)-1]
	run.last, run.values = record.Offset, crc32.Update(run.values, crc32.IEEETable, []byte(record.Value))
	return steps
}

// differences lists every way in which the summary is not the control's.
func (s summary) differences(control summary) []string {
	differences := s.partitionDifferences(control)
	if !slices.EqualFunc(s.rebalances, control.rebalances, slices.Equal) {
		differences = append(differences, contrast("rebalances", s.rebalances, control.rebalances))
	}
	if !slices.Equal(s.errors, control.errors) {
		differences = append(differences, contrast("errors", s.errors, control.errors))
	}
	return differences
}

// disconnections are one kind of error. Which of them a library gives depends on what it was doing at the close.
var disconnections = []string{
	"EOF", "unexpected-EOF", "broken-pipe", "connection-reset-by-peer", "use-of-closed-network-connection",
	"kafka:-broker-not-connected",
	"error_cb:_TRANSPORT", "error_cb:_ALL_BROKERS_DOWN",
}

// withoutRepeats removes each record that was delivered before, and counts them.
func withoutRepeats(events []app.Event) (once []app.Event, repeats int) {
	delivered := map[[2]int64]bool{}
	for _, e := range events {
		at := [2]int64{int64(e.Partition), e.Offset}
		if e.Kind == app.Record && delivered[at] {
			repeats++
			continue
		}
		delivered[at] = delivered[at] || e.Kind == app.Record
		once = append(once, e)
	}
	return once, repeats
}

// excesses is differences for a disturbance that cannot be hidden. The records must be those written, once each,
// and there may be no rebalance or kind of error beyond those of a control that was disturbed likewise.
func (s summary) excesses(control, written summary) []string {
	excesses := s.partitionDifferences(written)
	if s.assignments() > control.assignments() {
		excesses = append(excesses, contrast("rebalances", s.rebalances, control.rebalances))
	}
	excused := control.errors
	if slices.ContainsFunc(excused, func(class string) bool { return slices.Contains(disconnections, class) }) {
		excused = slices.Concat(excused, disconnections)
	}
	if slices.ContainsFunc(s.errors, func(class string) bool { return !slices.Contains(excused, class) }) {
		excesses = append(excesses, contrast("errors", s.errors, control.errors))
	}
	return excesses
}

func (s summary) partitionDifferences(want summary) (differences []string) {
	either := maps.Clone(s.partitions)
	maps.Copy(either, want.partitions)
	for _, p := range slices.Sorted(maps.Keys(either)) {
		if !slices.Equal(s.partitions[p], want.partitions[p]) {
			differences = append(differences, contrast(fmt.Sprint("partition ", p), s.partitions[p], want.partitions[p]))
		}
	}
	return differences
}

// joinGains makes one of each member's gains in a row. Under KIP-848 it gets partitions as
// their owners let go of them, and the timing of heartbeats decides whether two come together.
func (s summary) joinGains() {
	for i, changes := range s.rebalances {
		var joined []string
		gained := 0
		for _, change := range changes {
			if count, isGain := strings.CutPrefix(change, "+"); isGain {
				if last := len(joined) - 1; last >= 0 && strings.HasPrefix(joined[last], "+") {
					joined = joined[:last]
				}
				n, _ := strconv.Atoi(count)
				gained += n
				change = fmt.Sprint("+", gained)
			} else {
				gained = 0
			}
			joined = append(joined, change)
		}
		s.rebalances[i] = joined
	}
}

func (s summary) assignments() (count int) {
	for _, change := range slices.Concat(s.rebalances...) {
		if strings.HasPrefix(change, "+") {
			count++
		}
	}
	return count
}

func contrast[T any](what string, got, want []T) string {
	return fmt.Sprintf("%s:\n\t got %v\n\twant %v", what, got, want)
}
