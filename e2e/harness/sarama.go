package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	_ "unsafe" // for go:linkname

	"github.com/IBM/sarama"
)

// Sarama drives github.com/IBM/sarama. Its producer is not transactional.
type Sarama struct {
	Version   sarama.KafkaVersion  // of the protocol; default the library's
	Configure func(*sarama.Config) // applied last
	// OnError, if set, hears of each batch with records that fail, and the producer carries on.
	OnError func(error)
	// OnGroupError, if set, hears of each session that fails, and the member joins again.
	OnGroupError func(error)
}

func (s Sarama) String() string {
	if s.Version != (sarama.KafkaVersion{}) {
		return "sarama-at-" + s.Version.String()
	}
	return "sarama"
}

// Dial lets Sarama use a DialFunc.
func (d DialFunc) Dial(network, address string) (net.Conn, error) {
	return d(context.Background(), network, address)
}

// saramaVersion is what Sarama sends in ApiVersions. It has no setting for that.
//
//go:linkname saramaVersion github.com/IBM/sarama.v
var saramaVersion string

var setSaramaVersion sync.Once

func (s Sarama) config(t testing.TB, c Client) *sarama.Config {
	t.Helper()
	setSaramaVersion.Do(func() { saramaVersion = moduleVersion(t, "github.com/IBM/sarama") })
	config := sarama.NewConfig()
	config.Version = cmp.Or(s.Version, config.Version)
	config.ClientID, config.RackID = c.ID, c.Rack
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, c.Dial.or(c.Zone.Dialer())
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if c.ReadCommitted {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	if c.MetadataMaxAge != 0 {
		config.Metadata.RefreshFrequency = c.MetadataMaxAge
	}
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	config.Producer.Return.Successes, config.Producer.Retry.Max = true, 300
	config.Producer.Partitioner = func(topic string) sarama.Partitioner {
		return saramaAskedOrDefault{sarama.NewHashPartitioner(topic).(sarama.DynamicConsistencyPartitioner)}
	}
	if s.Configure != nil {
		s.Configure(config)
	}
	return config
}

// Consumer implements Consumer.
func (s Sarama) Consumer(t testing.TB, c Client) ConsumeFunc {
	config := s.config(t, c)
	return func(ctx context.Context, deliver func(Record)) error {
		if c.Group != "" {
			return s.consumeInGroup(ctx, c, config, deliver)
		}
		return s.consumeAll(ctx, c, config, deliver)
	}
}

func (Sarama) consumeAll(ctx context.Context, c Client, config *sarama.Config, deliver saramaHandler) error {
	consumer, err := sarama.NewConsumer(c.seeds(), config)
	if err != nil {
		return err
	}
	defer consumer.Close()
	partitions, err := consumer.Partitions(c.Topic)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, partition := range partitions {
		stream, err := consumer.ConsumePartition(c.Topic, partition, sarama.OffsetOldest)
		if err != nil {
			return err
		}
		defer stream.AsyncClose()
		go func() {
			for m := range stream.Messages() {
				deliver.message(m)
			}
			fail(fmt.Errorf("partition %d was shut down", partition))
		}()
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (s Sarama) consumeInGroup(ctx context.Context, c Client, config *sarama.Config, deliver saramaHandler) error {
	group, err := sarama.NewConsumerGroup(c.seeds(), c.Group, config)
	if err != nil {
		return err
	}
	defer group.Close()
	// Consume returns at each rebalance.
	for ctx.Err() == nil && err == nil {
		err = group.Consume(ctx, []string{c.Topic}, deliver)
		if err != nil && carriesOn(ctx, s.OnGroupError, err) {
			err = nil
		}
	}
	return err
}

type saramaHandler func(Record)

func (h saramaHandler) message(m *sarama.ConsumerMessage) {
	h(Record{m.Partition, m.Offset, string(m.Value)})
}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		h.message(m)
		session.MarkMessage(m, "")
	}
	return nil
}

// Producer implements Producer.
func (s Sarama) Producer(t testing.TB, c Client) ProduceFunc {
	config := s.config(t, c)
	return func(ctx context.Context, batches <-chan Batch, acknowledged func(string)) error {
		producer, err := sarama.NewSyncProducer(c.seeds(), config)
		if err != nil {
			return err
		}
		defer producer.Close()
		for batch := range batches {
			var messages []*sarama.ProducerMessage
			for _, m := range batch.Messages {
				message := &sarama.ProducerMessage{Topic: c.Topic, Metadata: m.Partition, Value: sarama.StringEncoder(m.Value)}
				if m.Key != "" {
					message.Key = sarama.StringEncoder(m.Key)
				}
				messages = append(messages, message)
			}
			var failed sarama.ProducerErrors
			if err := producer.SendMessages(messages); err != nil && (!errors.As(err, &failed) || !carriesOn(ctx, s.OnError, failed[0])) {
				return err
			}
			for i, m := range batch.Messages {
				if !slices.ContainsFunc(failed, func(e *sarama.ProducerError) bool { return e.Msg == messages[i] }) {
					acknowledged(m.Value)
				}
			}
		}
		return nil
	}
}

// saramaAskedOrDefault honours the partition in a message's Metadata, and otherwise acts as the default.
type saramaAskedOrDefault struct {
	sarama.DynamicConsistencyPartitioner
}

func (p saramaAskedOrDefault) MessageRequiresConsistency(m *sarama.ProducerMessage) bool {
	return m.Metadata.(int32) != AnyPartition || p.DynamicConsistencyPartitioner.MessageRequiresConsistency(m)
}

func (p saramaAskedOrDefault) Partition(m *sarama.ProducerMessage, count int32) (int32, error) {
	if asked := m.Metadata.(int32); asked != AnyPartition {
		return asked, nil
	}
	return p.DynamicConsistencyPartitioner.Partition(m, count)
}
