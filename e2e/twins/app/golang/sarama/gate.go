package main

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app/golang/script"
)

// A pauser is a consumer or a consumer group.
type pauser interface {
	Pause(map[string][]int32)
	Resume(map[string][]int32)
}

// A stream is a partition consumer or a group's claim.
type stream interface {
	Messages() <-chan *sarama.ConsumerMessage
	HighWaterMarkOffset() int64
}

// A gate holds back the records of paused partitions. Sarama's pause only stops further fetches, and ends with the stream.
type gate struct {
	pauser pauser

	mu      sync.Mutex
	pausing bool
	paused  map[int32]bool
}

func newGate(pauser pauser) *gate {
	return &gate{pauser: pauser, pausing: script.Setting("app.paused") != "", paused: map[int32]bool{}}
}

func (g *gate) assign(partitions []int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, partition := range partitions {
		g.paused[partition] = g.pausing
	}
	script.Assigned(partitions)
}

// apply takes a Pause or a Resume.
func (g *gate) apply(command script.Command, assigned []int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pausing = g.pausing && command.Verb != script.Resume
	for _, partition := range command.PartitionsOr(assigned) {
		g.paused[partition] = command.Verb == script.Pause
		g.tellLibrary(partition)
	}
	command.Applied()
}

func (g *gate) tellLibrary(partition int32) {
	if named := map[string][]int32{script.Topic(): {partition}}; g.paused[partition] {
		g.pauser.Pause(named)
	} else {
		g.pauser.Resume(named)
	}
}

// read reports a partition's records until its stream or ctx ends.
func (g *gate) read(ctx context.Context, partition int32, s stream, reported func(*sarama.ConsumerMessage)) {
	g.mu.Lock()
	g.tellLibrary(partition)
	g.mu.Unlock()
	for {
		select {
		case m, open := <-s.Messages():
			if !open || !g.reportOnceResumed(ctx, m, s) {
				return
			}
			reported(m)
		case <-ctx.Done():
			return
		}
	}
}

func (g *gate) reportOnceResumed(ctx context.Context, m *sarama.ConsumerMessage, s stream) bool {
	for ctx.Err() == nil {
		g.mu.Lock()
		if !g.paused[m.Partition] {
			script.Record(m.Partition, m.Offset, m.Value, s.HighWaterMarkOffset())
			g.mu.Unlock()
			return true
		}
		g.mu.Unlock()
		time.Sleep(50 * time.Millisecond)
	}
	return false
}
