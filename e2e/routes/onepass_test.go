package routes

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// testOnePass has a new consumer read partitions that each fit one fetch, as a batch job's does.
func (s site) testOnePass(t *testing.T, partitions, recordsEach int) {
	topic := s.CreateTopic(t, s.Spread(partitions)...)
	feed := s.FeedWith(t, topic, harness.FeedOptions{
		Partitions: partitionsUpTo(partitions), Limit: partitions * recordsEach, BatchSize: 1000, Interval: time.Millisecond,
	})
	feed.Wait(t)
	read := func(t *testing.T, library zonenet.Library, bootstrap string) harness.ByZone {
		client := harness.NewClient(bootstrap, zone, topic)
		client.Properties = library.Properties
		reader := harness.Consume(t, library, client)
		defer reader.Stop()
		feed.Verify(t, reader)
		return s.Meter(client.ID).Reads()
	}
	compare := func(name string, library zonenet.Library, proxied, direct string) {
		t.Run(name, func(t *testing.T) {
			reads := read(t, library, proxied)
			reads.RequireLocal(t, zone)
			reads.RequireNoMoreThan(t, read(t, library, direct))
		})
	}
	for _, driver := range []zonenet.Driver{harness.Java{}, harness.Kcat{}, harness.FranzGo{}, harness.KafkaGo{}, harness.Kcat{SystemLibrary: true}} {
		compare(driver.String(), zonenet.Library{Driver: driver}, s.proxy.Bootstrap(), s.Bootstrap())
	}
	oldKcat, scramKcat := zonenet.KcatLogin(), zonenet.KcatLogin()
	oldKcat.Driver, scramKcat.Properties["sasl.mechanism"] = harness.Kcat{SystemLibrary: true}, "SCRAM-SHA-256"
	for name, library := range map[string]zonenet.Library{
		"java on SCRAM": zonenet.JavaLogin("SCRAM-SHA-512"), "kcat on SCRAM": scramKcat, "franz-go on SCRAM": zonenet.FranzGoLogin("SCRAM-SHA-256"),
		"old kcat on PLAIN": oldKcat,
	} {
		compare(name, library, s.saslProxy.Bootstrap(), s.BootstrapOn(saslPort))
	}
}
