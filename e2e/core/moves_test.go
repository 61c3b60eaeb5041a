package core

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func (s site) testLeaderMoves(t *testing.T) {
	// The feeds keep every connection busy, even if the machine takes seconds over a batch.
	const batchSize = 48
	keyed := harness.FeedOptions{Key: strconv.Itoa, BatchSize: batchSize, Interval: 500 * time.Millisecond}
	for _, driver := range libraries() {
		s.parallel(t, "leaders move/idempotent/"+driver.String(), func(t *testing.T) {
			client := s.client(t, harness.ZoneB, s.CreateTopic(t, s.Spread(3)...))
			s.readWhileLeadersMove(t, client, harness.Produce(t, driver.(harness.Producer), client, keyed), driver)
		})
	}

	for _, test := range []struct {
		producer  harness.Producer
		consumers []harness.Consumer
	}{
		{harness.Java{}, []harness.Consumer{harness.Java{Protocol: harness.KIP848}, harness.Sarama{}}},
		{harness.FranzGo{}, []harness.Consumer{harness.FranzGo{}, harness.Kcat{}}},
	} {
		s.parallel(t, "leaders move/transactional/"+test.producer.String(), func(t *testing.T) {
			client := s.client(t, harness.ZoneC, s.CreateTopic(t, s.Spread(3)...))
			client.TransactionalID, client.ReadCommitted = harness.NewName("transaction"), true
			feed := harness.Produce(t, test.producer, client, harness.FeedOptions{Partitions: []int32{0, 1, 2}, BatchSize: batchSize, AbortEvery: 3})
			s.readWhileLeadersMove(t, client, feed, test.consumers...)
		})
	}

	s.parallel(t, "leaders move/share group", s.shareGroup)
}

func (s site) readWhileLeadersMove(t *testing.T, client harness.Client, feed *harness.Feed, drivers ...harness.Consumer) {
	var readers []*harness.Reader
	var meters []*harness.Meter
	for i, driver := range drivers {
		consumer := client
		consumer.ID, consumer.Group = fmt.Sprintf("%s-reader%d", client.ID, i), harness.NewName("group")
		readers = append(readers, harness.Consume(t, driver, consumer))
		meters = append(meters, s.Meter(consumer.ID))
	}
	s.moveLeaders(t, client.Topic, readers...)
	// A client may learn of a move seconds late, and then starts that partition again at its leader.
	s.AwaitNewRecords(t, client.Topic, readers...)
	for _, meter := range meters {
		meter.RequireLocalReads(t, client.Zone, 3*time.Second)
	}
	feed.Stop(t)
	for _, reader := range readers {
		feed.Verify(t, reader)
	}
	s.Meter(client.ID).RequireOnlyProxied(t)
}

// moveLeaders takes every partition round all its replicas, with records flowing at each stop.
func (s site) moveLeaders(t *testing.T, topic string, readers ...*harness.Reader) {
	for range s.Brokers {
		for _, reader := range readers {
			reader.AwaitProgress(t, 30)
		}
		s.RotateLeaders(t, topic)
	}
}

func (s site) shareGroup(t *testing.T) {
	client := s.client(t, harness.ZoneA, s.CreateTopic(t, s.Spread(3)...))
	client.Group = harness.NewName("group")
	feed := s.Feed(t, client.Topic)
	reader := harness.Consume(t, harness.Java{Protocol: harness.Share}, client)
	reader.AwaitProgress(t, 100)
	feed.Verify(t, reader)

	// A new leader may deliver again what the old one had handed out, with or without a proxy.
	s.moveLeaders(t, client.Topic, reader)
	feed.Stop(t)
	feed.AwaitDelivery(t, harness.Patience, reader)
	s.Meter(client.ID).RequireOnlyProxied(t)
}
