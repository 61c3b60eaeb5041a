package twins

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// summary leaves out events of the ignored kinds.
func (tr *trial) summary(tw *twin, ignored ...app.Kind) summary {
	var members [][]app.Event
	for _, m := range tw.members {
		members = append(members, slices.DeleteFunc(m.compared(), is(ignored...)))
	}
	s := summarize(len(tr.topic.replicas), members...)
	if tr.library.KIP848 {
		s.joinGains()
	}
	return s
}

// requireAgreement ends a trial. The proxied twins must have seen just what the control did.
func (tr *trial) requireAgreement(ignored ...app.Kind) {
	tr.t.Helper()
	control := tr.summary(tr.control, ignored...)
	tr.judge(func(tw *twin) []string { return tr.summary(tw, ignored...).differences(control) })
}

// requireNoWorse ends a trial in which every twin was disturbed. Under steady writes, ends fall by chance.
func (tr *trial) requireNoWorse() {
	tr.t.Helper()
	control, written := tr.summary(tr.control, app.End), summarize(len(tr.topic.replicas), tr.topic.written)
	tr.t.Logf("the control had rebalances %v and errors %v, and read %v", control.rebalances, control.errors, control.partitions)
	tr.judge(func(tw *twin) []string {
		if tr.library.Name == "kafka-go" && len(tw.members) == 1 {
			return tr.excessesOfKafkaGo(tw, control, written)
		}
		return tr.summary(tw, app.End).excesses(control, written)
	})
}

// excessesOfKafkaGo allows for a race in that library: at any rebalance, it may deliver the fetch
// that was in flight after its last commit, and then again.
func (tr *trial) excessesOfKafkaGo(tw *twin, control, written summary) []string {
	const recordsInFlight = 2 // of each partition, under steady writes
	once, repeats := withoutRepeats(slices.DeleteFunc(tw.newest().compared(), is(app.End)))
	_, controlRepeats := withoutRepeats(tr.control.newest().compared())
	got := summarize(len(tr.topic.replicas), once)
	excesses := got.excesses(control, written)
	if allowed := min(controlRepeats, (got.assignments()-1)*len(tr.topic.replicas)*recordsInFlight); repeats > allowed {
		excesses = append(excesses, fmt.Sprintf("repeats: %d, want at most %d", repeats, allowed))
	}
	return excesses
}

func (tr *trial) judge(findings func(*twin) []string) {
	tr.t.Helper()
	for _, tw := range tr.proxied() {
		for _, finding := range findings(tw) {
			tr.t.Errorf("the %s twin differs in %s", tw.way, finding)
		}
		if tw.died() && !tr.control.died() {
			tr.t.Errorf("the %s twin died", tw.way)
		}
	}
	tr.requireRoutes()
	if tr.t.Failed() {
		tr.logErrors()
	}
}

// requireRoutes checks that only the steered twin read from the follower, where the brokers can tell.
func (tr *trial) requireRoutes() {
	tr.t.Helper()
	if slices.ContainsFunc(tr.topic.replicas, func(replicas []int32) bool { return replicas[0] == tr.In(home).ID }) {
		return
	}
	for _, tw := range tr.twins {
		fetches := tr.Meter(tw.id).Requests(kmsg.Fetch)
		if want := tw == tr.steered && tr.readsAtHome(); (fetches[home] > 0) != want {
			tr.t.Errorf("the %s twin sent these fetches: %v; want some at the follower: %t", tw.way, fetches, want)
		}
	}
}

// fail ends a trial that cannot go on, and shows what each twin saw.
func (tr *trial) fail(format string, args ...any) {
	tr.t.Helper()
	tr.t.Errorf(format, args...)
	for _, tw := range tr.twins {
		s := tr.summary(tw)
		tr.t.Logf("the %s twin saw %v and rebalances %v, and sent fetches %v", tw.way, s.partitions, s.rebalances, tr.Meter(tw.id).Requests(kmsg.Fetch))
	}
	tr.logErrors()
	tr.t.FailNow()
}

func (tr *trial) logErrors() {
	for _, tw := range tr.twins {
		told := map[string]bool{}
		for _, m := range tw.members {
			for _, e := range m.Events() {
				if e.Kind == app.Error && !told[e.Class] {
					told[e.Class] = true
					tr.t.Logf("the %s twin had, at %s, %s", tw.way, e.At.Format("15:04:05.000"), e)
				}
			}
		}
	}
}
