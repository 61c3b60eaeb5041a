package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A disturbance takes all its chances from the seed, so a seed always gives the same sequence.
type disturbance struct {
	name string
	act  func(world, *testing.T, harness.Zone)
}

func mild() []disturbance {
	return []disturbance{
		{"move leaders", func(w world, t *testing.T, _ harness.Zone) { w.RotateLeaders(t, w.topic) }},
		{"reload rules", world.reloadRules},
		{"kill a proxy", func(w world, t *testing.T, zone harness.Zone) {
			w.proxies[zone].Kill()
			w.linger(time.Second)
			w.proxies[zone].Start(t)
		}},
		{"drain a proxy", func(w world, t *testing.T, zone harness.Zone) {
			harness.Must(t, "draining", w.proxies[zone].Stop())
			w.proxies[zone].Start(t)
		}},
	}
}

// An outage takes down one broker.
type outage struct {
	name       string
	begin, end func(*harness.Broker, testing.TB)
}

func outages() []outage {
	return []outage{
		{"kill", (*harness.Broker).Kill, (*harness.Broker).Start},
		{"pause", (*harness.Broker).Pause, (*harness.Broker).Resume},
		{"stop", (*harness.Broker).Stop, (*harness.Broker).Start},
		{"cut off", (*harness.Broker).Blackhole, (*harness.Broker).Resume},
	}
}

// disturb runs whole rounds until the time is up. A round has every mild disturbance, in a new order, and
// then the next kind of outage, during which a proxy is disturbed too.
func (w world) disturb(t *testing.T, duration time.Duration) {
	start := time.Now()
	log := func(what string, zone harness.Zone) {
		t.Logf("%5.1fs %s (%s)", time.Since(start).Seconds(), what, zone)
	}
	apply := func(d disturbance) {
		zone := w.anyZone()
		log(d.name, zone)
		d.act(w, t, zone)
	}
	// Even the shortest run kills one broker and pauses another.
	for round := 0; round < 2 || time.Since(start) < duration; round++ {
		for _, i := range w.random.Perm(len(mild())) {
			apply(mild()[i])
			w.linger(1500 * time.Millisecond)
		}

		outage, broker := outages()[round%len(outages())], w.Brokers[w.random.IntN(len(w.Brokers))]
		log(outage.name+" a broker", broker.Zone)
		outage.begin(broker, t)
		w.linger(3 * time.Second)
		// Moving leaders needs every broker, and a drain would wait for the missing one.
		apply(mild()[1+w.random.IntN(2)])
		w.linger(6 * time.Second)
		outage.end(broker, t)
		// With a second broker down before this, too few replicas would be in sync to write.
		w.AwaitInSync(t, w.topic)
	}
}

// reloadRules puts the clients of one proxy in other zones, and sometimes stops steering them.
func (w world) reloadRules(t *testing.T, zone harness.Zone) {
	shift := w.random.IntN(3)
	mode := []string{"steer", "steer", "observe"}[w.random.IntN(3)]
	w.proxies[zone].Reconfigure(t, config(slices.Concat(harness.Zones()[shift:], harness.Zones()[:shift]), mode))
}

// config places the source addresses of the three zones in these zones.
func config(placed []harness.Zone, mode string) string {
	var rules []string
	for i, zone := range harness.Zones() {
		rules = append(rules, fmt.Sprintf("%s@%s/32", placed[i], zone.Source()))
	}
	return fmt.Sprintf("mode: %s\ncidr-blocks: %s\n", mode, strings.Join(rules, "<>"))
}

func (w world) anyZone() harness.Zone { return harness.Zones()[w.random.IntN(3)] }

func (w world) linger(limit time.Duration) { time.Sleep(time.Duration(w.random.Int64N(int64(limit)))) }
