package diskless

import (
	"fmt"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A fleet is every library with its default settings in every zone, behind that zone's two
// proxy replicas and their balancer. Each client has a twin that uses no proxy.
type fleet struct {
	backend
	// replicas holds the first of each zone, then the second of each.
	replicas           [2][]*harness.Proxy
	proxied, direct    apps
	blind, blindDirect blindWriters

	// What the steps so far have accounted for.
	repeated                   map[*harness.Reader]int
	blindMark, blindDirectMark mark
}

func (b backend) startFleet(t *testing.T) *fleet {
	f, balancers := &fleet{backend: b, repeated: map[*harness.Reader]int{}}, map[harness.Zone]string{}
	for _, zone := range harness.Zones() {
		host := harness.NewHost(t)
		var pair []*harness.Proxy
		for i := range f.replicas {
			pair = append(pair, b.startProxy(t, config{mode: "steer"}, "--zone", string(zone), "--advertise", host))
			f.replicas[i] = append(f.replicas[i], pair[i])
		}
		balancers[zone] = b.Balance(t, host, pair...)
	}
	proxied, direct := func(zone harness.Zone) string { return balancers[zone] }, via(b.Bootstrap())
	f.blind, f.blindDirect = b.startBlind(t, proxied, nil, harness.Zones()...), b.startBlind(t, direct, nil, harness.Zones()...)
	awaitProgress(t, slices.Concat(f.blind.writers, f.blindDirect.writers)...)
	f.proxied, f.direct = b.startApps(t, proxied, harness.Zones()...), b.startApps(t, direct, harness.Zones()...)
	f.blindMark, f.blindDirectMark = f.blind.start(), f.blindDirect.start()
	return f
}

func (f *fleet) proxies() []*harness.Proxy { return slices.Concat(f.replicas[:]...) }

func (b backend) fleetStaysLocalAndWhole(t *testing.T) {
	// On a leaderless cluster each replica steers only the clients that it has seen write or read, and may not steer acks=0.
	steersAll := b.name != "leaderless"
	f := b.startFleet(t)
	f.step(t, "start", unavoidable{}, func(*testing.T) {})
	if steersAll {
		f.step(t, "steady", unavoidable{}, f.steady)
	}
	f.step(t, "reloads", unavoidable{}, func(t *testing.T) {
		for _, c := range []config{{mode: "steer", shift: 1}, {mode: "steer"}} {
			harness.Reload(t, c.String(), f.proxies()...)
			if steersAll {
				checkArrival(t, f.proxied.flows(), c, time.Now(), followLimit)
			} else {
				time.Sleep(steadyWindow())
			}
		}
	})
	f.step(t, "observe", unavoidable{}, func(t *testing.T) {
		for _, mode := range []string{"observe", "steer"} {
			harness.Reload(t, config{mode: mode}.String(), f.proxies()...)
			time.Sleep(steadyWindow() / 2)
		}
	})
	f.step(t, "rolling restart", unavoidable{coordinatorDrops: len(f.replicas)}, f.restartProxies)
	f.step(t, "broker stop", unavoidable{coordinatorDrops: 1, blindLoss: true}, func(t *testing.T) { f.stopZone(t, stoppedZone) })
	f.step(t, "broker return", unavoidable{}, func(t *testing.T) { f.startZone(t, stoppedZone) })
	f.step(t, "bypass", unavoidable{coordinatorDrops: 1}, func(t *testing.T) {
		harness.Reload(t, config{mode: "bypass"}.String(), f.proxies()...)
		awaitDirect(t, f.proxied.flows())
	})
}

// unavoidable is what a disturbance does to clients whatever a proxy does.
type unavoidable struct {
	// coordinatorDrops is how often it ends a consumer's connection to its coordinator.
	coordinatorDrops int
	// blindLoss is set if the brokers drop writes with acks=0.
	blindLoss bool
}

// step disturbs the fleet, and then accounts for every record since the last step.
func (f *fleet) step(t *testing.T, name string, u unavoidable, disturb func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		disturb(t)
		slices.Concat(f.proxied, f.direct).catchUp(t)
		for i, a := range f.proxied {
			got, control := f.newRepeats(a), f.newRepeats(f.direct[i])
			if got > 0 || control > 0 {
				t.Logf("%s repeated %d records, and %d directly", a.library, got, control)
			}
			if allowed := u.coordinatorDrops * a.uncommitted(); got > allowed {
				t.Errorf("%s may repeat at most %d", a.library, allowed)
			}
		}
		var lost, control map[string]int
		lost, f.blindMark = f.blind.lostSince(t, f.blindMark)
		control, f.blindDirectMark = f.blindDirect.lostSince(t, f.blindDirectMark)
		if len(lost) > 0 || len(control) > 0 {
			t.Logf("acks=0 lost %d records, and %d directly:\n%v\n%v", total(lost), total(control), lost, control)
		}
		allowed := 0
		if u.blindLoss {
			// Twins do not write at the same instants, so one batch of each producer in the zone falls by chance.
			allowed = total(control) + keyedBatch*len(blindLibraries())
		}
		if total(lost) > allowed {
			t.Errorf("acks=0 may lose at most %d", allowed)
		}
	})
}

// uncommitted is the most that the app's consumers repeat if they lose their coordinators, with or without a proxy.
// Only kafka-go does: it rejoins, and reads again from its last commit. That is a fetch and a commit interval ago at most.
func (a app) uncommitted() int {
	const seconds = 10 + 1
	if _, isKafkaGo := a.library.(harness.KafkaGo); !isKafkaGo {
		return 0
	}
	return seconds * keyedBatch * len(a.writers) * len(a.readers)
}

func (f *fleet) newRepeats(a app) (count int) {
	for _, r := range a.readers {
		all := repeats(r.Records())
		count += all - f.repeated[r.Reader]
		f.repeated[r.Reader] = all
	}
	return count
}

func (f *fleet) saving(t *testing.T) (bytes float64) {
	for _, p := range f.proxies() {
		bytes += p.Metrics(t).Saving(t)
	}
	return bytes
}

// sample reads the saving and the flows at one moment: on a busy machine, records may pass between the two.
func (f *fleet) sample(t *testing.T, flows []flow) (saving float64, moved []harness.ByZone) {
	harness.Eventually(t, harness.Patience, "the proxies and the brokers are read together", func() error {
		before := f.saving(t)
		moved, saving = movedSoFar(flows), f.saving(t)
		if passed := saving - before; passed > 2*keyedBatch*harness.RecordSize {
			return fmt.Errorf("%.0f bytes were saved meanwhile", passed)
		}
		return nil
	})
	return saving, moved
}

// steady checks the local shares, and the saving against what the twins send across zones.
func (f *fleet) steady(t *testing.T) {
	proxied := slices.Concat(f.proxied.flows(), f.blind.flows())
	twins := slices.Concat(f.direct.flows(), f.blindDirect.flows())
	savedBefore, movedBefore := f.sample(t, slices.Concat(proxied, twins))
	time.Sleep(steadyWindow())
	savedAfter, movedAfter := f.sample(t, slices.Concat(proxied, twins))
	claimed, moved := savedAfter-savedBefore, minus(movedAfter, movedBefore)
	checkLocal(t, proxied, moved)

	var counted, twinsLocal float64
	for i, each := range proxied {
		// A twin may run at another pace, so it is its share that counts.
		own, twin := moved[i], moved[len(proxied)+i]
		counted += (own.Share(each.source) - twin.Share(each.source)) * float64(own.Total())
		twinsLocal += twin.Share(each.source) / float64(len(twins))
		each.meter.RequireOnlyProxied(t)
	}
	off := claimed/counted - 1
	t.Logf("the twins were %.0f%% local; the proxies claim to have saved %.0f bytes, and the brokers count %.0f: %+.1f%%", 100*twinsLocal, claimed, counted, 100*off)
	if !(math.Abs(off) <= 0.05) {
		t.Error("the saving is not within 5% of the brokers' count")
	}
}

func (f *fleet) restartProxies(t *testing.T) {
	for _, turn := range f.replicas {
		for _, p := range turn {
			p.Signal(syscall.SIGTERM)
		}
		// A proxy cannot hide that it stops, so the twin consumers lose their connections too.
		for _, a := range f.direct {
			for _, r := range a.readers {
				f.DropConnections(r.clientID)
			}
		}
		for _, p := range turn {
			harness.Must(t, "stopping a proxy", p.Wait(harness.Patience))
			p.Start(t)
		}
		f.proxied.catchUp(t)
	}
}

// awaitDirect waits until the brokers have seen each client come from its own address.
func awaitDirect(t *testing.T, flows []flow) {
	t.Helper()
	harness.Eventually(t, harness.Patience, "the clients leave the proxy", func() error {
		for _, f := range flows {
			if !slices.Contains(f.meter.Sources(), f.source.Source()) {
				return fmt.Errorf("the %s has not", f.name)
			}
		}
		return nil
	})
}
