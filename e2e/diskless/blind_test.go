package diskless

import (
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// blindWriters write with acks=0, so only reading their topic shows what the brokers dropped.
type blindWriters struct {
	writers []writer
	stored  *harness.Reader
}

// audit reads a topic directly, from an address that no rule names.
func (b backend) audit(t *testing.T, topic string) *harness.Reader {
	return harness.Consume(t, harness.FranzGo{Options: []kgo.Opt{kgo.MetadataMinAge(250 * time.Millisecond)}}, harness.NewClient(b.Bootstrap(), harness.NoZone, topic))
}

// blindFeed gives each batch two keys. librdkafka sends a request for each partition, and Inkless takes only
// some three a second on a connection, so with more a producer that never waits would fall ever further behind.
func blindFeed() harness.FeedOptions {
	options := keyedFeed()
	options.Key = func(number int) string { return strconv.Itoa(2 * number / keyedBatch) }
	return options
}

// startBlind starts each library in each zone. Adjust, if not nil, changes their settings.
func (b backend) startBlind(t *testing.T, r route, adjust func(*harness.Client), zones ...harness.Zone) blindWriters {
	topic := b.newTopic(t)
	w := blindWriters{stored: b.audit(t, topic)}
	for _, l := range blindLibraries() {
		for _, zone := range zones {
			c := r.client(l, zone, topic)
			if c.NoAcks = true; adjust != nil {
				adjust(&c)
			}
			w.writers = append(w.writers, b.write(t, l, c, blindFeed()))
		}
	}
	return w
}

// A mark holds how many records each of some writers had sent at one time.
type mark []int

func (w blindWriters) mark() (m mark) {
	for _, each := range w.writers {
		m = append(m, len(each.Acknowledged()))
	}
	return m
}

// lostSince counts, by writer, the records from the mark until now that were not stored. It also gives the mark of now.
func (w blindWriters) lostSince(t *testing.T, from mark) (lost map[string]int, now mark) {
	t.Helper()
	awaitProgress(t, w.writers...)
	now = w.mark()
	awaitArrivals(func() int {
		lost = map[string]int{}
		for i, each := range w.writers {
			if n := len(missing(each.Feed, each.Acknowledged()[from[i]:now[i]], w.stored.Records())); n > 0 {
				lost[each.name] = n
			}
		}
		return total(lost)
	})
	return lost, now
}

func total(counts map[string]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// awaitArrivals waits until nothing is missing, or what is missing has stayed so for long enough to be called lost.
func awaitArrivals(countMissing func() int) {
	const stillFor = 10 * time.Second
	for left, since := countMissing(), time.Now(); left > 0 && time.Since(since) < stillFor; {
		time.Sleep(250 * time.Millisecond)
		if now := countMissing(); now < left {
			left, since = now, time.Now()
		}
	}
}

func (w blindWriters) checkNoneLostSince(t *testing.T, from mark) (now mark) {
	t.Helper()
	lost, now := w.lostSince(t, from)
	if len(lost) > 0 {
		t.Errorf("records were lost: %v", lost)
	}
	return now
}

func (w blindWriters) start() mark { return make(mark, len(w.writers)) }

// checkKcatStoresAll sends 300 keyed records with acks=0 from a new process, which then exits.
func (b backend) checkKcatStoresAll(t *testing.T, bootstrap string, zone harness.Zone, topic string) {
	t.Helper()
	const sent = 300
	c := harness.NewClient(bootstrap, zone, topic)
	c.NoAcks = true
	stored := b.audit(t, topic)
	defer stored.Stop()
	feed := harness.Produce(t, harness.Kcat{}, c, harness.FeedOptions{Limit: sent, BatchSize: sent, Key: strconv.Itoa})
	feed.Wait(t)
	// A backend that has just started can take longer over its first records than a loss takes to show.
	options := busyFeed()
	options.Limit = options.BatchSize
	marker := b.FeedWith(t, topic, options)
	marker.Wait(t)
	marker.AwaitDelivery(t, harness.Patience, stored)
	var lost int
	awaitArrivals(func() int {
		lost = len(missing(feed, feed.Acknowledged(), stored.Records()))
		return lost
	})
	if lost > 0 {
		t.Errorf("of %d records from %s through %s, %d were stored", sent, zone, bootstrap, sent-lost)
	}
}

func (w blindWriters) flows() (flows []flow) {
	for _, each := range w.writers {
		flows = append(flows, each.flow)
	}
	return flows
}
