package faults

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A strictReader fetches from one leader, and fails at what libraries would hide: any error code, or a closed connection.
type strictReader struct{ leader, partitions int }

func (strictReader) String() string { return "strict reader" }

func (r strictReader) Consumer(t testing.TB, c harness.Client) harness.ConsumeFunc {
	broker := c.Connect(t, kgo.MaxVersions(kversion.V2_2_0())).Broker(r.leader)
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.Topics = 5000, 1, []kmsg.FetchRequestTopic{{Topic: c.Topic}}
	for index := range int32(r.partitions) {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = index, 1<<20
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return func(ctx context.Context, deliver func(harness.Record)) error {
		for {
			resp, err := req.RequestWith(ctx, broker)
			if err == nil {
				err = readResponse(resp, req.Topics[0].Partitions, deliver)
			}
			if err != nil {
				return err
			}
		}
	}
}

// readResponse advances the offsets of reads.
func readResponse(resp *kmsg.FetchResponse, reads []kmsg.FetchRequestTopicPartition, deliver func(harness.Record)) error {
	if resp.ErrorCode != 0 || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != len(reads) {
		return errors.Join(fmt.Errorf("the response has %d topics, or lacks a partition", len(resp.Topics)), kerr.ErrorForCode(resp.ErrorCode))
	}
	for _, p := range resp.Topics[0].Partitions {
		read := &reads[p.Partition]
		var parsed kgo.FetchPartition
		parsed, read.FetchOffset = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: read.FetchOffset}, &p, kgo.DefaultDecompressor(), nil)
		if parsed.Err != nil {
			return parsed.Err
		}
		for _, record := range parsed.Records {
			deliver(harness.Record{Partition: p.Partition, Offset: record.Offset, Value: string(record.Value)})
		}
	}
	return nil
}
