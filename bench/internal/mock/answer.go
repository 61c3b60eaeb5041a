package mock

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/bench/internal/frame"
)

// served lists the versions of Kafka 4.0, less those of Fetch without topic ids.
func served() []kmsg.ApiVersionsResponseApiKey {
	return []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: kmsg.Produce.Int16(), MinVersion: 3, MaxVersion: 12},
		{ApiKey: kmsg.Fetch.Int16(), MinVersion: 13, MaxVersion: 17},
		{ApiKey: kmsg.ListOffsets.Int16(), MinVersion: 1, MaxVersion: 10},
		{ApiKey: kmsg.Metadata.Int16(), MinVersion: 1, MaxVersion: 13},
		{ApiKey: kmsg.OffsetCommit.Int16(), MinVersion: 2, MaxVersion: 9},
		{ApiKey: kmsg.JoinGroup.Int16(), MinVersion: 2, MaxVersion: 9},
		{ApiKey: kmsg.Heartbeat.Int16(), MinVersion: 0, MaxVersion: 4},
		{ApiKey: kmsg.DescribeConfigs.Int16(), MinVersion: 1, MaxVersion: 4},
		{ApiKey: kmsg.ApiVersions.Int16(), MinVersion: 0, MaxVersion: 4},
	}
}

func (c *Cluster) answer(node int32, request []byte) (kmsg.Response, error) {
	r := kbin.Reader{Src: request[4:]}
	key, version, _, clientID := r.Int16(), r.Int16(), r.Int32(), r.NullableString()
	if !slices.ContainsFunc(served(), func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == key && api.MinVersion <= version && version <= api.MaxVersion
	}) {
		if key == kmsg.ApiVersions.Int16() {
			return &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: served()}, nil
		}
		return nil, fmt.Errorf("%s v%d is not served", kmsg.NameForKey(key), version)
	}
	req := kmsg.RequestForKey(key)
	req.SetVersion(version)
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if err := req.ReadFrom(r.Src); err != nil {
		return nil, fmt.Errorf("%s request: %w", kmsg.NameForKey(key), err)
	}
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return c.metadata(req), nil
	case *kmsg.ProduceRequest:
		return c.produce(node, clientID, req)
	case *kmsg.FetchRequest:
		if c.cfg.Followers > 0 && node == RoutedLeader {
			return nil, errors.New("a Fetch that was to be routed has reached the leader")
		}
		return c.fetch(clientID, req)
	case *kmsg.ListOffsetsRequest:
		return listEnds(req), nil
	case *kmsg.JoinGroupRequest:
		return join(req), nil
	case *kmsg.OffsetCommitRequest:
		return commit(req), nil
	case *kmsg.HeartbeatRequest:
		return req.ResponseKind(), nil
	case *kmsg.DescribeConfigsRequest:
		return describeConfigs(req), nil
	default:
		resp := kmsg.NewPtrApiVersionsResponse()
		resp.Version, resp.ApiKeys = version, served()
		return resp, nil
	}
}

// replicas lists a partition's brokers, the leader first.
func (c *Cluster) replicas(partition int32) []int32 {
	switch {
	case c.cfg.AutoMQ:
		return []int32{0}
	case c.cfg.Followers > 0:
		return []int32{RoutedLeader, partition % c.cfg.Followers * 2}
	}
	return []int32{partition % Brokers, (partition + 1) % Brokers, (partition + 2) % Brokers}
}

func (c *Cluster) rack(node int32) string {
	if c.cfg.Followers > 1 && node != RoutedLeader {
		return Rack(0)
	}
	return Rack(node)
}

func (c *Cluster) has(id [16]byte, partition int32) bool {
	return c.names[id] != "" && 0 <= partition && partition < c.cfg.Partitions
}

func (c *Cluster) checkTag(clientID *string) error {
	tag := "automq_az=" + Rack(0)
	if c.cfg.AutoMQ && (clientID == nil || !slices.Contains(strings.Split(*clientID, "&"), tag)) {
		return fmt.Errorf("client.id lacks %s", tag)
	}
	return nil
}

func (c *Cluster) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	resp.Version, resp.ClusterID, resp.ControllerID = req.Version, new("bench"), 0
	for node := range int32(Brokers) {
		addr := c.listeners[node].Addr().(*net.TCPAddr)
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{
			NodeID: node, Host: addr.IP.String(), Port: int32(addr.Port), Rack: new(c.rack(node)),
		})
	}
	if req.Topics == nil {
		for i := range c.cfg.Topics {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: new(TopicName(i))})
		}
	}
	partitions := make([]kmsg.MetadataResponseTopicPartition, c.cfg.Partitions)
	for p := range c.cfg.Partitions {
		replicas := c.replicas(p)
		partitions[p] = kmsg.MetadataResponseTopicPartition{Partition: p, Leader: replicas[0], Replicas: replicas, ISR: replicas}
	}
	for _, asked := range req.Topics {
		topic := kmsg.NewMetadataResponseTopic()
		id, unknown := asked.TopicID, kerr.UnknownTopicID
		if id == [16]byte{} && asked.Topic != nil {
			id, unknown = topicID(*asked.Topic), kerr.UnknownTopicOrPartition
		}
		if name, ok := c.names[id]; ok {
			topic.Topic, topic.TopicID, topic.Partitions = &name, id, partitions
		} else {
			topic.Topic, topic.TopicID, topic.ErrorCode = asked.Topic, asked.TopicID, unknown.Code
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (c *Cluster) produce(node int32, clientID *string, req *kmsg.ProduceRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrProduceResponse()
	resp.Version = req.Version
	for _, asked := range req.Topics {
		topic := kmsg.ProduceResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			if !c.has(topicID(asked.Topic), p.Partition) || c.replicas(p.Partition)[0] != node {
				return nil, fmt.Errorf("a Produce names %s-%d, which it does not lead", asked.Topic, p.Partition)
			}
			if err := frame.CheckBatch(p.Records); err != nil {
				return nil, err
			}
			partition := kmsg.NewProduceResponseTopicPartition()
			partition.Partition, partition.LogStartOffset = p.Partition, 0
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, c.checkTag(clientID)
}

// listEnds gives each partition a backlog, so that its readers are steered from their first fetch.
func listEnds(req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := &kmsg.ListOffsetsResponse{Version: req.Version}
	for _, asked := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: 100})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func describeConfigs(req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := &kmsg.DescribeConfigsResponse{Version: req.Version}
	for _, asked := range req.Resources {
		resp.Resources = append(resp.Resources, kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName})
	}
	return resp
}

// fetch never hints, like a broker with no replica selector. Its one session keeps no epoch, and always has news of the same partitions.
func (c *Cluster) fetch(clientID *string, req *kmsg.FetchRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrFetchResponse()
	resp.Version = req.Version
	if req.SessionEpoch >= 0 {
		resp.SessionID = SessionID
	}
	if req.SessionEpoch > 0 {
		req.Topics = []kmsg.FetchRequestTopic{{TopicID: topicID(TopicName(0))}}
		for index := range int32(BusyPartitions) {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.FetchRequestTopicPartition{Partition: 1 + index})
		}
	}
	for _, asked := range req.Topics {
		topic := kmsg.FetchResponseTopic{TopicID: asked.TopicID}
		for _, p := range asked.Partitions {
			if !c.has(asked.TopicID, p.Partition) || p.FetchOffset != 0 {
				return nil, fmt.Errorf("a Fetch asks for %x-%d at offset %d, which does not exist", asked.TopicID, p.Partition, p.FetchOffset)
			}
			partition := kmsg.NewFetchResponseTopicPartition()
			partition.Partition, partition.RecordBatches = p.Partition, c.cfg.Batch
			partition.HighWatermark, partition.LastStableOffset, partition.LogStartOffset = 1, 1, 0
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, c.checkTag(clientID)
}
