package twins

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

const (
	// stall is how far a proxied twin may fall behind the control. Libraries pause for up to 10 s by themselves.
	stall = 15 * time.Second
	// briefWait is Java's fetch wait, for scripts that must outlast a fetch.
	briefWait = 500 * time.Millisecond
)

// await waits for the control to pass the check, and then for the proxied twins, which must not stall.
func (tr *trial) await(what string, check func(*twin) error) {
	tr.t.Helper()
	tr.awaitWithin(harness.Patience, what, check)
}

// awaitWithin is await with another limit for the control.
func (tr *trial) awaitWithin(limit time.Duration, what string, check func(*twin) error) {
	tr.t.Helper()
	deadline := time.Now().Add(limit)
	for _, tw := range slices.Backward(tr.twins) {
		if err := tw.until(deadline, check); err != nil {
			tr.fail("waiting for %s, the %s twin %v", what, tw.way, err)
		}
		if tw == tr.control {
			deadline = time.Now().Add(stall)
		}
	}
}

// until returns nil once the twin passes the check.
func (tw *twin) until(deadline time.Time, check func(*twin) error) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		died := tw.died()
		switch err := check(tw); {
		case err == nil:
			return nil
		case died:
			return fmt.Errorf("died: %w", err)
		case time.Now().After(deadline):
			return fmt.Errorf("stalled: %w", err)
		}
	}
}

func (tw *twin) died() bool {
	return slices.ContainsFunc(tw.running(), func(m *member) bool { return m.Exited() })
}

// reached checks that an event of this kind, since the last seek or rebalance, lies at each of these ends.
func reached(kind app.Kind, ends map[int32]int64) func(*twin) error {
	return func(tw *twin) error {
		missing := maps.Clone(ends)
		for _, m := range tw.running() {
			for _, e := range m.Events()[m.mark:] {
				if e.Kind == kind && (e.Offset == ends[e.Partition]-1 && kind == app.Record || e.Offset == ends[e.Partition] && kind == app.End) {
					delete(missing, e.Partition)
				}
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("no %s at these partitions' ends: %v", kind, missing)
		}
		return nil
	}
}

// awaitEnds waits until each twin has found the end of these partitions, or of all if none is named.
func (tr *trial) awaitEnds(partitions ...int32) {
	tr.t.Helper()
	tr.await("the end", reached(app.End, tr.topic.ends(partitions...)))
}

// awaitRecords waits until each twin has the last of what has been written so far.
func (tr *trial) awaitRecords() {
	tr.t.Helper()
	tr.await("the last record", reached(app.Record, tr.topic.ends()))
}

// round writes one batch to each partition, and waits until these, or all, have been read.
func (tr *trial) round(partitions ...int32) {
	tr.t.Helper()
	tr.topic.write(batchRecords)
	tr.awaitEnds(partitions...)
}

// awaitOwners waits until every member has a share, and every partition exactly one owner.
func (tr *trial) awaitOwners() {
	tr.t.Helper()
	tr.await("one owner for each partition", tr.sharedOut)
}

func (tr *trial) sharedOut(tw *twin) error {
	var shares [][]int32
	for _, m := range tw.running() {
		shares = append(shares, m.owned())
	}
	owned := slices.Sorted(slices.Values(slices.Concat(shares...)))
	if !slices.Equal(owned, tr.topic.partitions()) || slices.ContainsFunc(shares, func(share []int32) bool { return len(share) == 0 }) {
		return fmt.Errorf("the members own %v", shares)
	}
	return nil
}

func (m *member) owned() (partitions []int32) {
	for _, e := range m.Events() {
		partitions = slices.DeleteFunc(partitions, func(p int32) bool { return slices.Contains(e.Partitions, p) })
		if e.Kind == app.Assigned {
			partitions = append(partitions, e.Partitions...)
		}
	}
	return partitions
}

// awaitFetches waits until each twin has fetched several times more on a quiet topic. Any fetch that was
// in flight has then been answered, and any offset that it had to look up is known.
func (tr *trial) awaitFetches() {
	tr.t.Helper()
	meters := tr.newMeters()
	tr.await("more fetches", func(tw *twin) error {
		if fetches := meters[tw].Requests(kmsg.Fetch); !slices.ContainsFunc(harness.Zones(), func(z harness.Zone) bool { return fetches[z] >= 4 }) {
			return fmt.Errorf("it has sent %v", fetches)
		}
		return nil
	})
}

// newMeters count each twin's traffic from now.
func (tr *trial) newMeters() map[*twin]*harness.Meter {
	meters := map[*twin]*harness.Meter{}
	for _, tw := range tr.twins {
		meters[tw] = tr.Meter(tw.id)
		meters[tw].Reset()
	}
	return meters
}

// awaitFollower writes rounds until the steered twin has read a whole one at home, if it can.
func (tr *trial) awaitFollower() {
	tr.t.Helper()
	meter := tr.Meter(tr.steered.id)
	for deadline := time.Now().Add(2 * stall); ; time.Sleep(briefWait) {
		meter.Reset()
		tr.round()
		reads := meter.Reads()
		if !tr.readsAtHome() || reads.Total()-reads[home] < valueSize {
			return
		}
		if time.Now().After(deadline) {
			tr.fail("the steer twin never settled on the follower: it last read %v", reads)
		}
	}
}

// saw checks that the newest member has had an event of this kind.
func saw(kind app.Kind) func(*twin) error {
	return func(tw *twin) error {
		if !slices.ContainsFunc(tw.newest().Events(), is(kind)) {
			return fmt.Errorf("it has had no %q", kind)
		}
		return nil
	}
}
