package stats

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

var start = time.Unix(1e9, 0)

// termsOf is for an observed connection.
func termsOf(path Zones) *Terms {
	return &Terms{Zones: path, RemoteRead: routing.SteeringOff, RemoteWrite: routing.LeaderWrite, From: start, To: start, Crossing: func(otherwise routing.Reason) routing.Reason {
		if path.Broker == path.Client {
			return routing.Local
		}
		return otherwise
	}}
}

func TestForecastIsTheSavingOfReadsInTheClientsZone(t *testing.T) {
	for _, proxy := range []string{"a", "b"} {
		var observed, steered Counters
		for _, leader := range []string{"a", "b", "c"} {
			var atLeader, atFollower Ledger
			atLeader.Received(Fetch, 1000)
			observed.Add(new(atLeader.Take(termsOf(Zones{"a", proxy, leader}))), Names{})
			atFollower.Fetched(routing.Local, leader != "a", 1000)
			atFollower.Received(Fetch, 1000)
			steered.Add(new(atFollower.Take(termsOf(Zones{"a", proxy, "a"}))), Names{})
		}
		if got, want := observed.Totals(start).Savings.Forecast(), steered.Totals(start).Savings.Net(); got != want {
			t.Errorf("with the proxy in %s the forecast is %d, and the saving %d", proxy, got, want)
		}
	}
}

func sumOf(byName map[string]Named) Savings {
	sum := Savings{Remaining: map[routing.Reason]uint64{}}
	for _, n := range byName {
		sum.Avoided, sum.Estimated = sum.Avoided+n.Savings.Avoided, sum.Estimated+n.Savings.Estimated
		for reason, bytes := range n.Savings.Remaining {
			sum.Remaining[reason] += bytes
		}
	}
	return sum
}

func TestNamesAddUpToTheTotalsAndNeverFall(t *testing.T) {
	rng, c, before := rand.New(rand.NewPCG(1, 2)), &Counters{}, map[string]Named{}
	c.CountBy(Topic, 4)
	for range 500 {
		var l Ledger
		terms := termsOf(Zones{"a", "a", []string{"a", "a", "b"}[rng.IntN(3)]})
		terms.LeaderZones = 3 * rng.IntN(2)
		size, name := rng.IntN(1000), fmt.Append(nil, "t", rng.IntN(8))
		l.Wrote(name, [16]byte{}, size)
		l.Sent(Produce, 50+size)
		l.ReadsTopic(name, [16]byte{})
		l.Fetched(terms.Crossing(routing.Quiet), terms.Broker == "a", size)
		l.Received(Fetch, 70+size)
		c.Add(new(l.Take(terms)), Names{})
		l.TakeTopics(terms, func(key TopicKey, e Entry) { c.Add(&e, Names{Topic: key.Name}) })

		totals := c.Totals(start)
		all, sum := totals.Savings, sumOf(totals.By[Topic])
		if sum.Avoided != all.Avoided || sum.Estimated != all.Estimated || !maps.Equal(sum.Remaining, all.Remaining) {
			t.Fatalf("the names add up to %+v, and the total is %+v", sum, all)
		}
		for name, was := range before {
			if is := totals.By[Topic][name].Savings; is.Estimated < was.Savings.Estimated {
				t.Fatalf("%s has fallen from %+v to %+v", name, was.Savings, is)
			}
		}
		before = totals.By[Topic]
	}
	if len(before) != 4+2 || before[OtherName].Savings.Avoided == 0 || c.Totals(start).Savings.Estimated == 0 {
		t.Errorf("got %d names, and under other %+v", len(before), before[OtherName])
	}
}

func TestRecordsOfAFrameThatIsNotYetCountedAreCountedOnce(t *testing.T) {
	var l Ledger
	var crossed uint64
	flush := func() {
		terms := termsOf(Zones{"a", "a", "b"})
		crossed += l.Take(terms).remaining[routing.Quiet]
		l.TakeTopics(terms, func(_ TopicKey, e Entry) { crossed += e.remaining[routing.Quiet] })
	}
	l.ReadsTopic([]byte("t"), [16]byte{})
	l.Fetched(routing.Quiet, false, 1000)
	flush()
	l.Received(Fetch, 1070)
	if flush(); crossed != 1070 {
		t.Errorf("got %d bytes", crossed)
	}
}

func crossed(bytes uint64, from, to time.Duration) *Entry {
	e := &Entry{From: start.Add(from), To: start.Add(to)}
	e.remaining[routing.Quiet] = bytes
	return e
}

func TestIdleNameMakesRoom(t *testing.T) {
	b := newBreakdown(1)
	b.add("old", crossed(1, 0, 0))
	if soon, later := b.add("new", crossed(1, 0, forgetNameAfter/2)), b.add("new", crossed(1, 0, 2*forgetNameAfter)); soon || !later || b.accounts["old"] != nil {
		t.Errorf("it fits soon: %t, and later: %t, among %v", soon, later, b.accounts)
	}
}

func TestMeterGivesTheRateOfTheLastMinutes(t *testing.T) {
	var m Meter
	var now time.Duration
	run := func(length time.Duration, perSecond uint64) {
		for end := now + length; now < end; now += 10 * time.Second {
			if perSecond > 0 {
				m.Add(crossed(10*perSecond, now, now+10*time.Second))
			}
		}
		if r := m.Read(start.Add(now)); float64(r.Lately.Remaining)/r.Span.Seconds() != float64(perSecond) {
			t.Errorf("at %s: %d bytes in %s, want %d a second", now, r.Lately.Remaining, r.Span, perSecond)
		}
	}
	run(10*time.Second, 100)
	run(time.Hour, 100)
	run(130*time.Second, 7)
	run(70*time.Second, 0)
	run(10*time.Second, 500)
}
