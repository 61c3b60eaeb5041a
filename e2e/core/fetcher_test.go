package core

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A fetcher sends bare Fetch requests for partition 0, and follows no hint.
type fetcher struct {
	client  *kgo.Client
	topic   string
	topicID [16]byte
}

func newFetcher(t *testing.T, c harness.Client, version int16, options ...kgo.Opt) fetcher {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), version)
	f := fetcher{client: c.Connect(t, append(options, kgo.MaxVersions(versions))...), topic: c.Topic}
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &c.Topic}}}).RequestWith(t.Context(), f.client)
	harness.Must(t, "Metadata", err)
	harness.Must(t, "Metadata", kerr.ErrorForCode(metadata.Topics[0].ErrorCode))
	f.topicID = metadata.Topics[0].TopicID
	return f
}

// fetch asks for one batch.
func (f fetcher) fetch(t *testing.T, broker int32, offset int64) kmsg.FetchResponseTopicPartition {
	t.Helper()
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: f.topic, TopicID: f.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(t.Context(), f.client.Broker(int(broker)))
	harness.Must(t, "Fetch", err)
	harness.Must(t, "Fetch", kerr.ErrorForCode(response.ErrorCode))
	return response.Topics[0].Partitions[0]
}

// fetchVersions are the first with hints, the first flexible one, the first with topic ids, and the newest.
func fetchVersions() []int16 { return []int16{11, 12, 13, kmsg.NewPtrFetchRequest().MaxVersion()} }
