package load

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/bench/internal/mock"
)

// The newest versions of Kafka 4.0, which every compared proxy relays.
const (
	apiVersionsVersion = 4
	metadataVersion    = 13
	produceVersion     = 12
	fetchVersion       = 17
)

const noHint, noSession = -1, -1

// apiVersionsCall gives the name of the client whose requests these imitate, as a proxy hints only libraries that it knows.
func apiVersionsCall() *call { return greeting("apache-kafka-java") }

func greeting(library string) *call {
	req := kmsg.NewPtrApiVersionsRequest()
	req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = apiVersionsVersion, library, "4.0.0"
	return newCall(req, func(resp *kmsg.ApiVersionsResponse) error { return kerr.ErrorForCode(resp.ErrorCode) })
}

// metadataRequest asks for the named topics, or for all if there are none.
func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Version = metadataVersion
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}

// producersMetadata names every topic, as Java's producer would.
func (c *Client) producersMetadata() *kmsg.MetadataRequest {
	names := make([]string, c.cfg.Cluster.Topics)
	for i := range names {
		names[i] = mock.TopicName(i)
	}
	req := metadataRequest(names...)
	req.AllowAutoTopicCreation = true
	return req
}

func (c *Client) metadataCall(req *kmsg.MetadataRequest) *call {
	return newCall(req, func(resp *kmsg.MetadataResponse) error {
		partitions := 0
		for _, topic := range resp.Topics {
			partitions += len(topic.Partitions)
		}
		if want := c.cfg.Cluster.Topics * int(c.cfg.Cluster.Partitions); partitions != want {
			return fmt.Errorf("%d partitions, not %d", partitions, want)
		}
		_, err := c.route(resp.Brokers)
		return err
	})
}

func (c *Client) produceCall(partition int32) *call {
	req := kmsg.NewPtrProduceRequest()
	req.Version, req.Acks = produceVersion, -1
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic:      mock.TopicName(0),
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: c.cfg.Cluster.Batch}},
	}}
	return newCall(req, func(resp *kmsg.ProduceResponse) error {
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 || resp.Topics[0].Partitions[0].Partition != partition {
			return errors.New("not about the partition written")
		}
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
}

func (c *Client) fetchRequest(first, count int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxWaitMillis, req.MinBytes, req.MaxBytes = fetchVersion, 500, 1, 50<<20
	req.Topics = []kmsg.FetchRequestTopic{{TopicID: c.topic.TopicID}}
	for i := range count {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.PartitionMaxBytes = first+i, 0, int32(len(c.cfg.Cluster.Batch))
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

// routedCall reads count partitions, and wants records of so many in each response.
func (c *Client) routedCall(count, withRecords, sessionEpoch int32) *call {
	req := c.fetchRequest(0, count)
	req.SessionEpoch = sessionEpoch
	return newCall(req, func(resp *kmsg.FetchResponse) error {
		seen, batches := map[int32]bool{}, int32(0)
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if seen[p.Partition] = p.ErrorCode == 0 && p.PreferredReadReplica == noHint; !seen[p.Partition] {
					return fmt.Errorf("partition %d has error code %d or a hint", p.Partition, p.ErrorCode)
				}
				if bytes.Equal(p.RecordBatches, c.cfg.Cluster.Batch) {
					batches++
				}
			}
		}
		if len(seen) != int(count) || batches != withRecords {
			return fmt.Errorf("%d partitions and %d batches, not %d and %d", len(seen), batches, count, withRecords)
		}
		return nil
	})
}

// sessionCall opens a session of count partitions, or with a later epoch names only those that are busy.
func (c *Client) sessionCall(epoch, count int32) *call {
	req := c.fetchRequest(remotePartition, count)
	req.SessionID, req.SessionEpoch = min(epoch, 1)*mock.SessionID, epoch
	return c.checkedFetch(req, stayLocal)
}

func stayLocal(node int32) error {
	return fmt.Errorf("the client is sent out of its zone, to broker %d", node)
}

// fetchCall reads count partitions from first on, and shows each hint to onHint.
func (c *Client) fetchCall(first, count int32, onHint func(node int32) error) *call {
	return c.checkedFetch(c.fetchRequest(first, count), onHint)
}

func (c *Client) checkedFetch(req *kmsg.FetchRequest, onHint func(node int32) error) *call {
	first, count := req.Topics[0].Partitions[0].Partition, len(req.Topics[0].Partitions)
	return newCall(req, func(resp *kmsg.FetchResponse) error {
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != count {
			return fmt.Errorf("not about the partitions read (error code %d)", resp.ErrorCode)
		}
		for i, p := range resp.Topics[0].Partitions {
			if p.ErrorCode != 0 || p.Partition != first+int32(i) || !bytes.Equal(p.RecordBatches, c.cfg.Cluster.Batch) {
				return fmt.Errorf("partition %d has the wrong records (error code %d)", first+int32(i), p.ErrorCode)
			}
			if p.PreferredReadReplica != noHint {
				if err := onHint(p.PreferredReadReplica); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
