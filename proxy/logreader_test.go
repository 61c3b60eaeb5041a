package proxy_test

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// logReader is a consumer at the leader of a logged cluster. Each batch takes it one offset further.
type logReader struct {
	*client
	version    int16
	partitions []int32
	offsets    [4]int64
	// takesSparse lets a response name the topic twice, and end in filler.
	takesSparse bool
	// last is what the latest response said of each partition.
	last [4]kmsg.FetchResponseTopicPartition
}

func (c *client) reading(version int16, partitions ...int32) *logReader {
	return &logReader{client: c, version: version, partitions: partitions}
}

func (r *logReader) request() *kmsg.FetchRequest {
	req := fetch(r.version)
	req.MaxWaitMillis, req.MinBytes, req.SessionEpoch, req.Topics[0].Partitions = 10_000, 1, 0, nil
	for _, index := range r.partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset = index, r.offsets[index]
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

func (r *logReader) begin() sentRequest { return r.send(r.request())[0] }

// finish requires each partition once, under one topic, and gives the batches.
func (r *logReader) finish(sent sentRequest) (batches []string) {
	r.t.Helper()
	resp := r.receive(sent).(*kmsg.FetchResponse)
	if r.takesSparse && len(resp.Topics) > 1 {
		resp.Topics = []kmsg.FetchResponseTopic{{Partitions: slices.Concat(resp.Topics[0].Partitions, resp.Topics[1].Partitions)}}
	}
	if resp.ErrorCode != 0 || len(resp.Topics) != 1 {
		r.t.Fatalf("got error %d and %d topics", resp.ErrorCode, len(resp.Topics))
	}
	var answered []int32
	for _, p := range resp.Topics[0].Partitions {
		answered, r.last[p.Partition] = append(answered, p.Partition), p
		if len(p.RecordBatches) > 0 {
			batches = append(batches, string(bytes.TrimRight(p.RecordBatches, "\x00")))
			r.offsets[p.Partition]++
		}
	}
	slices.Sort(answered)
	equalLists(r.t, "partitions", answered, slices.Sorted(slices.Values(r.partitions))...)
	return batches
}

// poll also requires that no partition has an error.
func (r *logReader) poll() []string {
	r.t.Helper()
	return r.sound(r.begin())
}

func (r *logReader) sound(sent sentRequest) []string {
	r.t.Helper()
	batches := r.finish(sent)
	for _, index := range r.partitions {
		equal(r.t, "error", r.last[index].ErrorCode, 0)
	}
	return batches
}

// wantFrom requires the next response to have the first partition's next batch alone, from this broker.
func (r *logReader) wantFrom(why string, node int32) {
	r.t.Helper()
	want := batch(node, r.partitions[0], r.offsets[r.partitions[0]])
	equalLists(r.t, why, r.poll(), want)
}
