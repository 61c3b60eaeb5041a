package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A Reader is a running consumer and all that it has delivered.
type Reader struct {
	name   string
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	records []Record
}

// Consume starts a consumer. One that gives up fails the test.
func Consume(t testing.TB, driver Consumer, client Client) *Reader {
	t.Helper()
	consume := driver.Consumer(t, client)
	ctx, cancel := context.WithCancel(t.Context())
	r := &Reader{name: driver.String(), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		if err := consume(ctx, r.deliver); ctx.Err() == nil {
			t.Errorf("the %s consumer ended: %v", driver, err)
		}
	}()
	t.Cleanup(r.Stop)
	return r
}

func (r *Reader) deliver(record Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records = append(r.records, record)
}

// Stop closes the consumer, which commits and leaves its group.
func (r *Reader) Stop() {
	r.cancel()
	<-r.done
}

// Records returns what has been delivered so far, in that order. The caller must not change it.
func (r *Reader) Records() []Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.records)
}

// AwaitProgress waits until count more records have been delivered.
func (r *Reader) AwaitProgress(t testing.TB, count int) {
	t.Helper()
	want := len(r.Records()) + count
	Eventually(t, Patience, r.name+" makes progress", func() error {
		if got := len(r.Records()); got < want {
			return fmt.Errorf("%d records delivered, want %d", got, want)
		}
		return nil
	})
}

// AwaitNewRecords waits until each reader has, from every partition of the topic, a record that is not written yet.
func (c *Cluster) AwaitNewRecords(t testing.TB, topic string, readers ...*Reader) {
	t.Helper()
	var ends kadm.ListedOffsets
	Eventually(t, Patience, "listing the ends of "+topic, func() (err error) {
		ends, err = c.Admin.ListEndOffsets(t.Context(), topic)
		return errors.Join(err, ends.Error())
	})
	for _, r := range readers {
		for partition, end := range ends[topic] {
			Eventually(t, Patience, r.name+" reads on", func() error {
				if !slices.ContainsFunc(r.Records(), func(record Record) bool { return record.Partition == partition && record.Offset >= end.Offset }) {
					return fmt.Errorf("partition %d has not reached offset %d", partition, end.Offset)
				}
				return nil
			})
		}
	}
}

// AwaitDelivery waits until the readers, between them, have every record that is acknowledged by now.
func (f *Feed) AwaitDelivery(t testing.TB, limit time.Duration, readers ...*Reader) {
	t.Helper()
	if len(f.Acknowledged()) == 0 {
		f.AwaitProgress(t, 1)
	}
	missing := f.Acknowledged()
	seen, scanned := map[int]bool{}, make([]int, len(readers))
	Eventually(t, limit, readers[0].name+" delivers every acknowledged record", func() error {
		for i, r := range readers {
			records := r.Records()
			for _, record := range records[scanned[i]:] {
				if number, ok := f.Number(record.Value); ok {
					seen[number] = true
				}
			}
			scanned[i] = len(records)
		}
		if missing = slices.DeleteFunc(missing, func(number int) bool { return seen[number] }); len(missing) > 0 {
			return fmt.Errorf("%d are missing, from number %d", len(missing), missing[0])
		}
		return nil
	})
}

// Verify checks that the readers, between them, get every record acknowledged by now: once, unchanged, in
// the partition asked for and in order within it, and that none gets an aborted one. The feed may still run.
func (f *Feed) Verify(t testing.TB, readers ...*Reader) {
	t.Helper()
	f.AwaitDelivery(t, Patience, readers...)
	var deliveries [][]Record
	for _, r := range readers {
		deliveries = append(deliveries, r.Records())
	}
	Must(t, readers[0].name, f.audit(deliveries))
}

func (f *Feed) audit(deliveries [][]Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var faults []error
	seen := map[int]bool{}
	for _, records := range deliveries {
		last := map[int32]int{}
		for _, record := range records {
			number, ok := f.Number(record.Value)
			if !ok {
				continue // another feed's
			}
			fault := ""
			switch sent := f.message(number); {
			case seen[number]:
				fault = "was delivered again"
			case f.aborted[number]:
				fault = "was aborted"
			case record.Value != sent.Value:
				fault = "was changed"
			case sent.Partition != AnyPartition && sent.Partition != record.Partition:
				fault = "is in the wrong partition"
			case number < last[record.Partition]:
				fault = fmt.Sprintf("came after record %d", last[record.Partition])
			}
			if fault != "" {
				faults = append(faults, fmt.Errorf("record %d (partition %d, offset %d) %s", number, record.Partition, record.Offset, fault))
			}
			seen[number], last[record.Partition] = true, number
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("%d faults, starting with: %w", len(faults), errors.Join(faults[:min(5, len(faults))]...))
	}
	return nil
}
