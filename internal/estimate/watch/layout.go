package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/check"
)

// Topic is one topic, as it was last listed.
type Topic struct {
	Name     string
	Internal bool
	// Deleted is set if it went while it was watched.
	Deleted    bool
	Partitions map[int32]*Partition
}

// Partition is one partition's place and growth.
type Partition struct {
	Topic *Topic
	Index int32
	// Leader is the last that it had, or -1.
	Leader           int32
	Replicas, InSync []int32
	Log              Log
}

// broker is the connection to one broker, and what to ask on it.
type broker struct {
	*check.Redialer
	id      int32
	address string
	leads   []*Partition
	busiest []*Partition
	groups  []*Group
	// silent is set if it failed to give this round's end offsets, or Metadata.
	silent bool

	logsListed, sizesRefused, groupsKnown bool
}

// setBrokers keeps the connections to those that are still there.
func (w *watcher) setBrokers(listed []check.Broker) {
	old := w.brokers
	w.brokers = map[int32]*broker{}
	for _, l := range listed {
		b := old[l.ID]
		if b != nil && b.address == l.Address {
			delete(old, l.ID)
		} else {
			dial := func(ctx context.Context) (check.Conn, error) { return w.Dial(ctx, l.Address) }
			b = &broker{Redialer: check.NewRedialer(dial), id: l.ID, address: l.Address}
		}
		b.leads = nil
		w.brokers[l.ID], w.window.Racks[l.ID] = b, l.Rack
	}
	for _, b := range old {
		b.HangUp()
	}
}

// askAny tries the brokers until one answers, those that were silent last.
func (w *watcher) askAny(ctx context.Context, ask func(context.Context, *broker) error) (err error) {
	var lively, silent []*broker
	for _, id := range slices.Sorted(maps.Keys(w.brokers)) {
		if b := w.brokers[id]; b.silent {
			silent = append(silent, b)
		} else {
			lively = append(lively, b)
		}
	}
	for _, b := range append(lively, silent...) {
		turn, cancel := context.WithTimeout(ctx, w.Timeout)
		err = ask(turn, b)
		cancel()
		if b.silent = err != nil; !b.silent || ctx.Err() != nil {
			break
		}
	}
	return err
}

func (w *watcher) readLayout(ctx context.Context) error {
	err := w.askAny(ctx, func(ctx context.Context, b *broker) error {
		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, b)
		if err == nil && len(resp.Brokers) == 0 {
			err = check.ErrNoBrokers
		}
		if err == nil {
			w.setLayout(resp)
		}
		return err
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("no broker answers at the address that it advertises (--dial-address-mapping gives another): %w", err)
	}
	return err
}

func (w *watcher) setLayout(resp *kmsg.MetadataResponse) {
	var listed []check.Broker
	for _, b := range resp.Brokers {
		listed = append(listed, check.Broker{ID: b.NodeID, Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), Rack: orEmpty(b.Rack)})
	}
	w.setBrokers(listed)
	w.layoutStale = false
	for _, topic := range w.window.Topics {
		topic.Deleted = true
	}
	for _, t := range resp.Topics {
		name := orEmpty(t.Topic)
		topic := w.window.Topics[name]
		if topic == nil {
			topic = &Topic{Name: name, Internal: t.IsInternal, Partitions: map[int32]*Partition{}}
			w.window.Topics[name] = topic
		}
		topic.Deleted, w.topicsByID[t.TopicID] = false, topic
		for _, p := range t.Partitions {
			w.place(topic, p)
		}
	}
}

func (w *watcher) place(topic *Topic, listed kmsg.MetadataResponseTopicPartition) {
	p := topic.Partitions[listed.Partition]
	if p == nil {
		p = &Partition{Topic: topic, Index: listed.Partition, Leader: -1}
		topic.Partitions[p.Index] = p
	}
	if leader := w.brokers[listed.Leader]; leader != nil {
		p.Leader, p.Replicas, p.InSync = listed.Leader, listed.Replicas, listed.ISR
		leader.leads = append(leader.leads, p)
	}
}

// partition finds one by its topic's name or, in answers that have none, its id.
func (w *watcher) partition(name string, id [16]byte, index int32) *Partition {
	topic := w.window.Topics[name]
	if name == "" {
		topic = w.topicsByID[id]
	}
	if topic == nil {
		return nil
	}
	return topic.Partitions[index]
}

func (w *watcher) doubtLayout() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.layoutStale = true
}

func orEmpty(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}
