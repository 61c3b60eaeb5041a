package routes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A stopwatch is a consumer that times each record from the moment in its value.
type stopwatch struct {
	meter *harness.Meter

	mu     sync.Mutex
	delays []time.Duration
}

func (s site) startStopwatch(t *testing.T, driver harness.Consumer, bootstrap, topic string) *stopwatch {
	client := harness.NewClient(bootstrap, zone, topic)
	w, consume := &stopwatch{meter: s.Meter(client.ID)}, driver.Consumer(t, client)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := consume(t.Context(), w.note); t.Context().Err() == nil {
			t.Errorf("the %s consumer ended: %v", driver, err)
		}
	})
	return w
}

func (w *stopwatch) note(r harness.Record) {
	written, _ := strconv.ParseInt(strings.TrimRight(r.Value, "."), 10, 64)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.delays = append(w.delays, time.Since(time.Unix(0, written)))
}

// await gives the delays of the records after the first skip of count, least first.
func (w *stopwatch) await(t *testing.T, skip, count int) (delays []time.Duration) {
	harness.Eventually(t, harness.Patience, "every record is read", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.delays) < count {
			return fmt.Errorf("%d of %d are", len(w.delays), count)
		}
		delays = slices.Sorted(slices.Values(w.delays[skip:count]))
		return nil
	})
	return delays
}

func (s site) writeTimes(t *testing.T, topic string, partition int32, count, size int, every time.Duration) {
	producer := s.Connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range count {
		time.Sleep(every)
		value := strconv.FormatInt(time.Now().UnixNano(), 10)
		record := &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value + strings.Repeat(".", size))}
		harness.Must(t, "writing", producer.ProduceSync(context.WithoutCancel(t.Context()), record).FirstErr())
	}
}

func median(sorted []time.Duration) time.Duration { return sorted[len(sorted)/2] }

// testQuiet starts behind by a few records, as after a restart, and then gets one a second.
func (s site) testQuiet(t *testing.T) {
	const old, settling, measured = 10, 8, 21
	for _, driver := range []harness.Consumer{harness.Java{}, harness.FranzGo{}, harness.Sarama{}, harness.KafkaGo{}} {
		t.Run(driver.String(), func(t *testing.T) {
			t.Parallel()
			topic := s.CreateTopic(t, s.Spread(2)[1])
			s.writeTimes(t, topic, 0, old, 200, 0)
			proxied, direct := s.startStopwatch(t, driver, s.proxy.Bootstrap(), topic), s.startStopwatch(t, driver, s.Bootstrap(), topic)
			proxied.await(t, 0, old)
			direct.await(t, 0, old)
			s.writeTimes(t, topic, 0, settling+measured, 200, time.Second)
			got, control := median(proxied.await(t, old+settling, old+settling+measured)), median(direct.await(t, old+settling, old+settling+measured))
			if t.Logf("median delay %s, and %s directly", got, control); got > control+5*time.Millisecond {
				t.Error("want them within 5 ms")
			}
		})
	}
}

// testBusyAmongQuiet routes one connection to every local broker and to its leader, of which only one has records.
func (s site) testBusyAmongQuiet(t *testing.T) {
	const settling, measured, every = 100, 400, 10 * time.Millisecond
	replicas := [][]int32{{2, 3}}
	for _, b := range s.Brokers {
		if b.Zone == zone {
			replicas = append(replicas, []int32{2, b.ID}, []int32{2, b.ID})
		}
	}
	topic := s.CreateTopic(t, replicas...)
	routed := []harness.Consumer{harness.Sarama{Version: sarama.V2_1_0_0}, harness.Java{Version: "2.1.1"}, harness.Aiokafka{}}
	s.writeTimes(t, topic, 1, 1, 1000, 0)
	var watches []*stopwatch
	for _, driver := range routed {
		watches = append(watches, s.startStopwatch(t, driver, s.proxy.Bootstrap(), topic))
	}
	for _, w := range watches {
		w.await(t, 0, 1)
	}
	s.writeTimes(t, topic, 1, settling+measured, 1000, every)
	for i, w := range watches {
		// The last record has no later one to bring the follower its watermark.
		delays := w.await(t, settling, settling+measured)
		tail := delays[len(delays)*95/100]
		t.Logf("%s: median delay %s, 95th percentile %s, reads %v", routed[i], median(delays), tail, w.meter.Reads())
		if tail > 250*time.Millisecond || w.meter.Reads().Share(zone) < 0.9 {
			t.Errorf("%s: want most records local, and in half the time of a quiet source's poll", routed[i])
		}
	}
}
