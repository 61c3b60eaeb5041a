package estimate_test

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/estimate"
	"github.com/zoneproxy/zoneproxy/internal/estimate/mock"
	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// unit is what one partition of orders is written at, in bytes a second.
const (
	recordsPerSecond, recordBytes = 1000, 500
	unit                          = recordsPerSecond * recordBytes
)

const inA, inB, inC, withoutBroker, nowhere = "/10.0.0.1", "/10.0.0.2", "/10.0.0.3", "/10.0.0.4", "/192.0.2.1"

var (
	steady = mock.Growing(recordsPerSecond, recordBytes)
	all    = []int32{0, 1, 2}
)

func head(elapsed time.Duration) int64 { return steady(elapsed).End }

func locate(m watch.Member) estimate.Place {
	zone := map[string]string{inA: "a", inB: "b", inC: "c", withoutBroker: "d"}["/"+m.Addr.String()]
	return estimate.Place{Zone: zone, OptedOut: m.Rack == "noop", Kept: func(string) bool { return m.Rack == "kept" }}
}

// orders has a topic with a leader in each zone, and a group in zone a that keeps up.
func orders() *mock.Cluster {
	return &mock.Cluster{
		Racks:  []string{"a", "b", "c"},
		Topics: []mock.Topic{{Name: "orders", Partitions: 3, Replicas: 3, Log: steady}},
		Groups: []mock.Group{{Name: "billing", Topic: "orders", Members: []mock.Member{{Host: inA, Partitions: all}}, Commit: mock.Every(5*time.Second, 0, head)}},
	}
}

func options(c *mock.Cluster) watch.Options {
	return watch.Options{Brokers: c.Start(), Dial: c.Dial, Duration: time.Minute, Timeout: 5 * time.Second}
}

// bill watches for a minute of a fake clock.
func bill(t *testing.T, c *mock.Cluster) (report estimate.Report) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		window, err := watch.Run(t.Context(), options(c))
		if err != nil {
			t.Fatal(err)
		}
		report = estimate.Bill(window, estimate.Options{Locate: locate, PricePerGB: 0.02, RecordBytes: 2 * recordBytes})
	})
	return report
}

func near(t *testing.T, what string, got admin.Cost, units, tolerance float64) {
	t.Helper()
	if math.Abs(got.BytesPerSecond/unit-units) > tolerance*units+1e-9 {
		t.Errorf("%s: got %.3f units, want %.3f", what, got.BytesPerSecond/unit, units)
	}
}

func spans(t *testing.T, what string, got estimate.Range, lowUnits, highUnits float64) {
	t.Helper()
	price := admin.NewCost(0, unit, 0.02).DollarsPerMonth
	if math.Abs(got.Low/price-lowUnits) > 0.01 || math.Abs(got.High/price-highUnits) > 0.01 {
		t.Errorf("%s: got a range of %.2f to %.2f units, want %.2f to %.2f", what, got.Low/price, got.High/price, lowUnits, highUnits)
	}
}

// assumes checks the assumptions that are made for named topics or groups.
func assumes(t *testing.T, r estimate.Report, want ...estimate.Code) {
	t.Helper()
	var got []estimate.Code
	for _, a := range r.Assumptions {
		if len(a.Names) > 0 {
			got = append(got, a.Code)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the assumptions %v, want %v", got, want)
	}
}

func TestPricesAMonth(t *testing.T) {
	r := bill(t, orders())
	// 3 MB a second for 730 hours is 7,342.5 GiB.
	if got := r.Replication; math.Abs(got.DollarsPerMonth-146.85) > 0.01 || got.TotalBytes != 180e6 || r.WindowSeconds != 60 {
		t.Errorf("got %+v over %v s", got, r.WindowSeconds)
	}
}

func TestReplicationAndWrites(t *testing.T) {
	for name, tc := range map[string]struct {
		racks               []string
		replicas            int
		internal            bool
		replication, writes float64
	}{
		"three replicas":    {[]string{"a", "b", "c"}, 3, false, 6, 2},
		"two replicas":      {[]string{"a", "b", "c"}, 2, false, 3, 2},
		"one replica":       {[]string{"a", "b", "c"}, 1, false, 0, 2},
		"two zones":         {[]string{"a", "a", "b"}, 3, false, 4, 1.5},
		"a rackless broker": {[]string{"a", "b", ""}, 3, false, 4, 1.5},
		"Kafka's own topic": {[]string{"a", "b", "c"}, 3, true, 6, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := orders()
			c.Racks, c.Topics[0].Replicas, c.Topics[0].Internal = tc.racks, tc.replicas, tc.internal
			r := bill(t, c)
			near(t, "replication", r.Replication, tc.replication, 0.001)
			near(t, "writes", r.Writes, tc.writes, 0.001)
		})
	}
}

func TestLogsThatLoseBytes(t *testing.T) {
	// cut gives the last offset at which a log was cut, if that happens once a period.
	cut := func(elapsed, period time.Duration) int64 { return head(elapsed.Truncate(period)) }
	keeping := func(period time.Duration) func(time.Duration) mock.Log {
		return func(elapsed time.Duration) mock.Log {
			start := cut(elapsed, period) - 1e6
			return mock.Log{Start: start, End: head(elapsed), Size: (head(elapsed) - start) * recordBytes}
		}
	}
	for name, log := range map[string]func(time.Duration) mock.Log{
		"retention now and then":  keeping(7 * time.Second),
		"retention in every step": keeping(time.Second),
		"retention of less than is written": func(elapsed time.Duration) mock.Log {
			start := cut(elapsed, time.Second) / 2
			return mock.Log{Start: start, End: head(elapsed), Size: (head(elapsed) - start) * recordBytes}
		},
		"tiering in every step": func(elapsed time.Duration) mock.Log {
			log := keeping(time.Second)(elapsed)
			log.Start, log.LocalStart = 0, log.Start
			return log
		},
		"compaction": func(elapsed time.Duration) mock.Log {
			return mock.Log{End: head(elapsed), Size: (100 + head(elapsed) - cut(elapsed, 15*time.Second)) * recordBytes}
		},
		"compaction in every step": func(elapsed time.Duration) mock.Log {
			return mock.Log{End: head(elapsed), Size: (100 + head(elapsed) - cut(elapsed, 1400*time.Millisecond)) * recordBytes}
		},
		"older records of another size": func(elapsed time.Duration) mock.Log {
			return mock.Log{End: head(elapsed), Size: 9*head(0)*recordBytes + steady(elapsed).Size}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := orders()
			c.Topics[0].Log = log
			r := bill(t, c)
			near(t, "replication", r.Replication, 6, 0.01)
			near(t, "reads", r.Reads, 2, 0.01)
		})
	}
}

func TestATopicThatIsMadeAgain(t *testing.T) {
	c := orders()
	c.Topics[0].Log = func(elapsed time.Duration) mock.Log {
		if elapsed > 21*time.Second {
			elapsed -= time.Hour + 21*time.Second
		}
		return steady(elapsed)
	}
	c.Groups[0].Commit = mock.Every(5*time.Second, 0, func(elapsed time.Duration) int64 { return c.Topics[0].Log(elapsed).End })
	r := bill(t, c)
	near(t, "replication", r.Replication, 6, 0.01)
	near(t, "reads", r.Reads, 2, 0.05)
}

func TestLeadersThatMove(t *testing.T) {
	c := orders()
	c.Topics[0].LeadersMove, c.Groups[0].Members[0].Partitions = 21*time.Second, all[:1]
	c.Groups[0].Members = append(c.Groups[0].Members, mock.Member{Host: inC, Partitions: all[1:2]}, mock.Member{Host: inA, Partitions: all[2:]})
	r := bill(t, c)
	near(t, "replication", r.Replication, 6, 0.001)
	near(t, "reads from the new leaders", r.Reads, 1, 0.001)
	if len(r.Gaps) > 0 {
		t.Errorf("got the gaps %v", r.Gaps)
	}
}

func TestRowsAddUpAndComeDearestFirst(t *testing.T) {
	c := orders()
	c.Topics = append(c.Topics, mock.Topic{Name: "views", Partitions: 6, Replicas: 3, Log: steady}, mock.Topic{Name: "idle", Partitions: 3, Replicas: 3, Log: mock.Growing(0, 0)})
	c.Groups = append(c.Groups, mock.Group{Name: "flink", Topic: "views", Commit: c.Groups[0].Commit}, mock.Group{Name: "gone", Topic: "views", Commit: func(time.Duration) int64 { return head(0) }})
	r := bill(t, c)
	var names []string
	for _, rows := range [][]estimate.Row{r.Topics, r.Groups} {
		var sum admin.Cost
		for _, row := range rows {
			names, sum.BytesPerSecond = append(names, row.Name), sum.BytesPerSecond+row.Reads.BytesPerSecond
		}
		near(t, "the rows' reads", sum, 6, 0.001)
	}
	near(t, "reads", r.Reads, 6, 0.001)
	if want := []string{"views", "orders", "flink", "billing"}; !slices.Equal(names, want) || r.TopicsSeen != 3 || r.GroupsSeen != 3 {
		t.Errorf("got %v of %d topics and %d groups, want %v", names, r.TopicsSeen, r.GroupsSeen, want)
	}
}
