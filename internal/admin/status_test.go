package admin

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

const gb = bytesPerGB

func busySnapshot(started time.Time) proxy.Snapshot {
	savings := proxy.Savings{Avoided: 10 * gb, Remaining: map[routing.Reason]uint64{routing.LeaderWrite: 3 * gb, routing.WrongZoneProxy: gb}}
	s := proxy.Snapshot{
		Started: started, ProxyZone: "use1-az1", Totals: noTotals(), OpenConnections: 7,
		Brokers: []proxy.BrokerStatus{{ID: 1, Rack: "use1-az1", Live: true}, {ID: 2, Rack: "use1-az2", Live: true}, {ID: 3, Rack: "use1-az2"}},
	}
	s.Settings.Policy.Rules = cidr.NewTable([]cidr.Block{{Zone: "us-east-1a", Prefix: netip.MustParsePrefix("10.0.0.0/19")}}, cidr.First)
	s.Savings, s.Traffic = savings, []proxy.Traffic{{ProxyZone: "use1-az1", BrokerZone: "use1-az2", ToBroker: 3600, ToClient: 7200}}
	for _, d := range []proxy.Dimension{proxy.ByTopic, proxy.ByGroup, proxy.ByUser} {
		s.By[d] = map[string]proxy.Named{"orders": {Savings: savings, Total: savings.Sums(), Lately: savings.Sums(), Span: time.Hour}}
	}
	var timed stats.Counters
	for _, d := range append(slices.Repeat([]time.Duration{74999437500}, 4), 250*time.Microsecond, time.Millisecond, time.Millisecond) {
		timed.Time(stats.Fetch, d)
	}
	s.Latency = timed.Totals(time.Time{}).Latency
	return s
}

// noTotals is what a proxy has counted when it starts.
func noTotals() proxy.Totals { return new(stats.Counters).Totals(time.Time{}) }

func near(got, want float64) bool { return math.Abs(got-want) < 1e-6 }

func TestDollarsAreNetOfTheExtraHop(t *testing.T) {
	start := time.Unix(1e9, 0)
	status := newServer(t, &fakeProxy{}, Options{PricePerGB: 0.02}).statusAt(sample{start.Add(time.Hour), busySnapshot(start)})
	// In each of a month's 730 hours, 9 GB are saved and 4 remain.
	if !near(status.Saved.DollarsPerMonth, 131.4) || !near(status.Remaining.DollarsPerMonth, 58.4) || status.Saved.TotalBytes != 9*gb {
		t.Errorf("saved %+v, remaining %+v", status.Saved, status.Remaining)
	}
	if first := status.Reasons[0]; first.Reason != "leader_write" || !near(first.DollarsPerMonth, 43.8) {
		t.Errorf("the dearest reason is %+v", first)
	}
	if topic := status.Topics[0]; topic.Name != "orders" || topic.Saved != status.Saved || topic.Remaining != status.Remaining {
		t.Errorf("the only topic is %+v", topic)
	}
	if r := status.Traffic[0]; r.ToBroker != 1 || r.ToClient != 2 {
		t.Errorf("the route is %+v", r)
	}
	if len(status.Findings) != 1 || status.Findings[0].Code != check.ZoneMatchesNoRack {
		t.Errorf("a zone name against zone ids gives %+v", status.Findings)
	}
}

func TestRatesForgetWhatIsOlderThanTheWindow(t *testing.T) {
	start := time.Unix(1e9, 0)
	s := newServer(t, &fakeProxy{}, Options{})
	now := sample{start, busySnapshot(start)}
	for now.at.Sub(start) < time.Hour {
		now.at = now.at.Add(sampleInterval)
		now.Savings.Remaining = maps.Clone(now.Savings.Remaining)
		now.Savings.Remaining[routing.NoReplica] += 1000
		s.history.add(now)
	}
	status := s.statusAt(now)
	if status.WindowSeconds != rateWindow.Seconds() || status.Remaining.BytesPerSecond != 100 || status.Saved.BytesPerSecond != 0 || len(status.Traffic) != 0 {
		t.Errorf("over %v s: remaining %+v, saved %+v, traffic %v", status.WindowSeconds, status.Remaining, status.Saved, status.Traffic)
	}
	if len(s.history.samples) != int(rateWindow/sampleInterval)+1 || status.History[0].Remaining != 100 {
		t.Errorf("%d samples are kept, and the first point is %+v", len(s.history.samples), status.History[0])
	}
}

func TestFreshProxyHasNoNullsAndNoNaN(t *testing.T) {
	now := time.Now()
	text, err := json.Marshal(newServer(t, &fakeProxy{}, Options{}).statusAt(sample{now, proxy.Snapshot{Started: now, Totals: noTotals()}}))
	if err != nil || strings.Contains(string(text), "null") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestEveryReasonHasARemedy(t *testing.T) {
	for reason := routing.Local + 1; reason < routing.NumReasons; reason++ {
		if e := explain(reason); e.Title == "" || e.Remedy == "" {
			t.Errorf("%s is explained as %+v", reason, e)
		}
	}
}

func wantInStatus(t *testing.T, s *Server, texts ...string) {
	t.Helper()
	body := onThisMachine().get(s, statusPath).Body.String()
	for _, text := range texts {
		if !strings.Contains(body, text) {
			t.Errorf("the status lacks %s:\n%s", text, body)
		}
	}
}

func TestStatusListsOverrides(t *testing.T) {
	source := &fakeProxy{}
	source.snapshot.Settings.Policy.Overrides = []routing.Override{{ClientID: routing.NewPatterns("search-*"), Via: routing.ViaHint}, {Zone: "a", LocalRack: "here"}}
	wantInStatus(t, newServer(t, source, Options{}), `"overrides":[{"client_id":"search-*","via":"hint"},{"zone":"a","local_rack":"here"}]`)
}

func TestEstimatesAndUnknownZonesAreToldApart(t *testing.T) {
	start := time.Unix(1e9, 0)
	snapshot := proxy.Snapshot{Started: start, Totals: noTotals()}
	snapshot.Savings = proxy.Savings{Avoided: 100, Estimated: 30, SteeringWouldAdd: 5, Remaining: map[routing.Reason]uint64{
		routing.NoZone: 1000, routing.SteeringOff: 50, routing.OptedOut: 7, routing.OwnRequests: 2,
	}}
	s := newServer(t, &fakeProxy{snapshot: snapshot}, Options{})
	status := s.statusAt(sample{start.Add(time.Second), snapshot})
	got := []float64{status.Saved.TotalBytes, status.Estimated.TotalBytes, status.Forecast.TotalBytes, status.Remaining.TotalBytes, status.Unknown.TotalBytes}
	if want := []float64{98, 30, 143, 59, 1000}; !slices.Equal(got, want) {
		t.Errorf("saved, estimated, forecast, remaining and unknown are %v, want %v", got, want)
	}
	wantSeries(t, s, `cross_zone_avoided_bytes_total{basis="measured"} 70`, `cross_zone_avoided_bytes_total{basis="estimated"} 30`)
}

func TestStatusSaysWhatReadySays(t *testing.T) {
	wantInStatus(t, newServer(t, &fakeProxy{}, Options{}), `"ready":true,"ready_error":""`)
	wantInStatus(t, newServer(t, &fakeProxy{ready: errors.New("shutting down")}, Options{}), `"ready":false,"ready_error":"shutting down"`)
}

func TestSlowReadinessCheckIsRunOnceAndDoesNotHoldUpTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, checks, down := readiness{last: errNoAnswerYet}, 0, errors.New("down")
		check := func() error { checks++; time.Sleep(5 * readyWithin / 2); return down }
		if got := []error{r.await(check), r.await(check), r.await(check)}; !slices.Equal(got, []error{errNoAnswerYet, errNoAnswerYet, down}) || checks != 1 {
			t.Errorf("got %v from %d checks", got, checks)
		}
	})
}
