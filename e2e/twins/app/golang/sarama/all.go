package main

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app/golang/script"
)

// A reader reads every partition without a group.
type reader struct {
	client   sarama.Client
	consumer sarama.Consumer
	gate     *gate
	next     []int64 // by partition
}

func readAll(client sarama.Client) {
	consumer, err := sarama.NewConsumerFromClient(client)
	script.Must(err)
	partitions, err := consumer.Partitions(script.Topic())
	script.Must(err)
	r := &reader{client: client, consumer: consumer, gate: newGate(consumer), next: make([]int64, len(partitions))}
	script.Must(r.seek(partitions, script.InitialTimestamp()))
	r.gate.assign(partitions)
	stop := script.Read(partitions, r.read)
	for command := range script.Commands() {
		if command.Verb != script.Seek {
			r.gate.apply(command, partitions)
			continue
		}
		// A partition consumer cannot seek, so it is replaced.
		stop()
		script.Report(r.seek(partitions, command.Timestamp))
		command.Applied()
		stop = script.Read(partitions, r.read)
	}
	stop()
}

func (r *reader) seek(partitions []int32, timestamp int64) error {
	for _, partition := range partitions {
		offset, err := script.Offset(timestamp, func(timestamp int64) (int64, error) {
			return r.client.GetOffset(script.Topic(), partition, timestamp)
		})
		if err != nil {
			return err
		}
		r.next[partition] = offset
	}
	return nil
}

// read opens a partition again whenever Sarama shuts it down, as it does at an offset out of range.
func (r *reader) read(ctx context.Context, partition int32) {
	for ctx.Err() == nil {
		stream, err := r.consumer.ConsumePartition(script.Topic(), partition, r.next[partition])
		if errors.Is(err, sarama.ErrOffsetOutOfRange) {
			stream, err = r.consumer.ConsumePartition(script.Topic(), partition, script.InitialTimestamp())
		}
		if err != nil {
			script.Report(err)
			time.Sleep(script.Backoff)
			continue
		}
		closed := make(chan struct{})
		go func() {
			defer close(closed)
			for err := range stream.Errors() {
				script.Report(err)
			}
		}()
		r.gate.read(ctx, partition, stream, func(m *sarama.ConsumerMessage) { r.next[partition] = m.Offset + 1 })
		stream.AsyncClose()
		for range stream.Messages() { // it closes only once it is drained
		}
		<-closed
	}
}
