package harness

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
)

// KafkaGo drives github.com/segmentio/kafka-go's Reader and Writer. It has no rack, idempotence or
// transactions. A client without a group gets one of its own.
type KafkaGo struct {
	// OnError, if set, hears of each read or write that fails, and the driver carries on.
	OnError func(error)
}

func (KafkaGo) String() string { return "kafka-go" }

// Consumer implements Consumer.
func (k KafkaGo) Consumer(_ testing.TB, c Client) ConsumeFunc {
	config := kafka.ReaderConfig{
		Brokers: c.seeds(), Topic: c.Topic, GroupID: cmp.Or(c.Group, c.ID), CommitInterval: time.Second,
		Dialer: &kafka.Dialer{ClientID: c.ID, DialFunc: c.Dial.or(c.Zone.Dialer())},
	}
	return func(ctx context.Context, deliver func(Record)) error {
		reader := kafka.NewReader(config)
		for {
			m, err := reader.ReadMessage(ctx)
			if err != nil && carriesOn(ctx, k.OnError, err) {
				continue
			}
			if err != nil {
				return errors.Join(err, reader.Close())
			}
			deliver(Record{int32(m.Partition), m.Offset, string(m.Value)})
		}
	}
}

// Producer implements Producer.
func (k KafkaGo) Producer(_ testing.TB, c Client) ProduceFunc {
	transport := &kafka.Transport{ClientID: c.ID, Dial: c.Dial.or(c.Zone.Dialer())}
	fallback := &kafka.RoundRobin{}
	writer := &kafka.Writer{
		Addr: kafka.TCP(c.seeds()...), Topic: c.Topic, Transport: transport,
		RequiredAcks: kafka.RequireAll, BatchTimeout: 10 * time.Millisecond,
		Balancer: kafka.BalancerFunc(func(m kafka.Message, partitions ...int) int {
			if m.Partition != AnyPartition {
				return m.Partition
			}
			return fallback.Balance(m, partitions...)
		}),
	}
	return func(ctx context.Context, batches <-chan Batch, acknowledged func(string)) error {
		defer transport.CloseIdleConnections()
		defer writer.Close()
		for batch := range batches {
			var messages []kafka.Message
			for _, m := range batch.Messages {
				messages = append(messages, kafka.Message{Partition: int(m.Partition), Key: m.key(), Value: []byte(m.Value)})
			}
			err := writer.WriteMessages(ctx, messages...)
			if err != nil && !carriesOn(ctx, k.OnError, err) {
				return err
			}
			var each kafka.WriteErrors
			for i, m := range batch.Messages {
				if err == nil || errors.As(err, &each) && each[i] == nil {
					acknowledged(m.Value)
				}
			}
		}
		return nil
	}
}

func (m Message) key() []byte {
	if m.Key == "" {
		return nil
	}
	return []byte(m.Key)
}
