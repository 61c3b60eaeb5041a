package diskless

import (
	"slices"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// followLimit is how long a client may take to follow a reload.
const followLimit = time.Minute

// steadyWindow outlasts kafka-go's fetch, which Inkless does not answer early for new records.
func steadyWindow() time.Duration {
	if testing.Short() {
		return 12 * time.Second
	}
	return 20 * time.Second
}

// measure gives what each flow moves in the next window.
func measure(flows []flow, window time.Duration) []harness.ByZone {
	before := movedSoFar(flows)
	time.Sleep(window)
	return minus(movedSoFar(flows), before)
}

func movedSoFar(flows []flow) (moved []harness.ByZone) {
	for _, f := range flows {
		moved = append(moved, f.bytes())
	}
	return moved
}

func minus(later, earlier []harness.ByZone) (since []harness.ByZone) {
	for i := range later {
		since = append(since, later[i].Minus(earlier[i]))
	}
	return since
}

func isLocal(moved harness.ByZone, zone harness.Zone) bool {
	return moved.Total() > partitions*harness.RecordSize && moved.Share(zone) >= harness.LocalShare
}

// checkLocal checks that each flow moved records, in its own zone, and logs the lowest share.
func checkLocal(t *testing.T, flows []flow, moved []harness.ByZone) {
	t.Helper()
	lowest, bytes := 1.0, int64(0)
	for i, f := range flows {
		if !isLocal(moved[i], f.source) {
			t.Errorf("the %s is %.1f%% local: %v", f.name, 100*moved[i].Share(f.source), moved[i])
		}
		lowest, bytes = min(lowest, moved[i].Share(f.source)), bytes+moved[i].Total()
	}
	t.Logf("%d clients moved %d bytes; the least local was %.2f%%", len(flows), bytes, 100*lowest)
}

// checkArrival checks that each flow is local, in the zone that the config gives it, within limit of a change.
func checkArrival(t *testing.T, flows []flow, c config, changed time.Time, limit time.Duration) {
	t.Helper()
	var slowest time.Duration
	for away := slices.Clone(flows); len(away) > 0; {
		if slowest = time.Since(changed); slowest > limit {
			for _, f := range away {
				t.Errorf("the %s is not in %s after %s", f.name, c.zoneOf(f.source), limit)
			}
			return
		}
		var still []flow
		for i, moved := range measure(away, 2*time.Second) {
			if !isLocal(moved, c.zoneOf(away[i].source)) {
				still = append(still, away[i])
			}
		}
		away = still
	}
	t.Logf("all %d clients were local within %.0f s", len(flows), slowest.Seconds())
}

func (b backend) clientsAreLocal(t *testing.T) {
	b.checkAppsAreLocal(t, via(b.startProxy(t, config{mode: "steer"}).Bootstrap()))
}

func (b backend) checkAppsAreLocal(t *testing.T, r route) {
	all := b.startApps(t, r, harness.Zones()...)
	all.catchUp(t)
	checkArrival(t, all.flows(), config{}, time.Now(), followLimit)
	checkLocal(t, all.flows(), measure(all.flows(), steadyWindow()))
	all.catchUp(t)
}
