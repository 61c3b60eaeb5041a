// The application for kafka-go.
package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app/golang/script"
)

func main() {
	config := kafka.ReaderConfig{
		Brokers: script.Seeds(), Topic: script.Topic(), Dialer: dialer(), ErrorLogger: log.Default(),
		MaxWait: script.Duration("fetch.max.wait.ms"), MaxBytes: int(script.Number("max.partition.fetch.bytes")),
	}
	if script.Setting("isolation.level") == "read_committed" {
		config.IsolationLevel = kafka.ReadCommitted
	}
	if config.GroupID = script.Setting("group.id"); config.GroupID != "" {
		readInGroup(config)
	} else {
		readAll(config)
	}
}

func dialer() *kafka.Dialer {
	d := &kafka.Dialer{ClientID: script.Setting("client.id"), Timeout: kafka.DefaultDialer.Timeout, DialFunc: script.Dialer().DialContext}
	if user := script.Setting("app.user"); user != "" {
		var err error
		d.SASLMechanism, err = scram.Mechanism(scram.SHA256, user, script.Setting("app.password"))
		script.Must(err)
	}
	return d
}

func read(ctx context.Context, reader *kafka.Reader) {
	for ctx.Err() == nil {
		m, err := reader.ReadMessage(ctx)
		if err == nil {
			script.Record(int32(m.Partition), m.Offset, m.Value, m.HighWaterMark)
		} else if ctx.Err() == nil {
			script.Report(err)
		}
	}
}

func readInGroup(config kafka.ReaderConfig) {
	config.StartOffset = script.InitialTimestamp()
	if script.Setting("app.commit.each.record") == "" {
		config.CommitInterval = cmp.Or(script.Duration("auto.commit.interval.ms"), time.Second)
	}
	config.SessionTimeout, config.HeartbeatInterval = script.Duration("session.timeout.ms"), script.Duration("heartbeat.interval.ms")
	config.GroupBalancers = map[string][]kafka.GroupBalancer{
		"range": {kafka.RangeGroupBalancer{}}, "roundrobin": {kafka.RoundRobinGroupBalancer{}},
	}[script.Setting("app.assignor")]
	config.Logger = &rebalances{}
	reader := kafka.NewReader(config)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for range script.Commands() {
			script.Must(errors.New("a Reader in a group can neither seek nor pause"))
		}
	}()
	read(ctx, reader)
	script.Report(reader.Close())
}

// rebalances reads a Reader's log, which is the only place where it tells of its assignment.
type rebalances struct {
	mu       sync.Mutex
	assigned []int32
}

func (r *rebalances) Printf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case strings.HasPrefix(format, "subscribed to topics and partitions"):
		r.assigned = nil
		for _, key := range reflect.ValueOf(args[0]).MapKeys() {
			r.assigned = append(r.assigned, int32(key.FieldByName("partition").Int()))
		}
		script.Assigned(r.assigned)
	case strings.HasPrefix(format, "stopped commit for group"):
		script.Revoked(r.assigned)
	}
}

// readAll has a Reader for each partition. There is nothing to commit, so it does not wait for them to close.
func readAll(config kafka.ReaderConfig) {
	found, err := config.Dialer.LookupPartitions(context.Background(), "tcp", config.Brokers[0], config.Topic)
	script.Must(err)
	var partitions []int32
	readers := map[int32]*kafka.Reader{}
	for _, p := range found {
		config.Partition = p.ID
		partitions = append(partitions, int32(p.ID))
		readers[int32(p.ID)] = kafka.NewReader(config)
		script.Must(seek(readers[int32(p.ID)], script.InitialTimestamp()))
	}
	script.Assigned(partitions)
	readOne := func(ctx context.Context, partition int32) { read(ctx, readers[partition]) }
	stop := script.Read(partitions, readOne)
	for command := range script.Commands() {
		if command.Verb != script.Seek {
			script.Must(errors.New("a Reader cannot pause"))
		}
		stop()
		for _, reader := range readers {
			script.Report(seek(reader, command.Timestamp))
		}
		command.Applied()
		stop = script.Read(partitions, readOne)
	}
	stop()
}

// seek looks the offset up itself, because a Reader would put that off until its next connection.
func seek(reader *kafka.Reader, timestamp int64) error {
	config := reader.Config()
	leader, err := config.Dialer.DialLeader(context.Background(), "tcp", config.Brokers[0], config.Topic, config.Partition)
	if err != nil {
		return err
	}
	defer leader.Close()
	offset, err := script.Offset(timestamp, func(timestamp int64) (int64, error) {
		switch timestamp {
		case script.Start:
			return leader.ReadFirstOffset()
		case script.End:
			return leader.ReadLastOffset()
		default:
			return leader.ReadOffset(time.UnixMilli(timestamp))
		}
	})
	if err != nil {
		return err
	}
	return reader.SetOffset(offset)
}
