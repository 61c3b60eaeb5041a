package diskless

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	storageID     = 1
	simulatedPort = 9092
)

// handle edits a request on its way to the storage, and returns what edits its response, if anything does.
func (s *simulator) handle(at visit, req kmsg.Request) finisher {
	switch req := req.(type) {
	case *kmsg.ApiVersionsRequest:
		req.ClusterID, req.NodeID = nil, -1
		return finishing(s.apiVersions)
	case *kmsg.MetadataRequest:
		return finishing(func(resp *kmsg.MetadataResponse) { s.metadata(at, resp) })
	case *kmsg.FindCoordinatorRequest:
		return finishing(func(resp *kmsg.FindCoordinatorResponse) { s.findCoordinator(req, resp) })
	case *kmsg.ProduceRequest:
		return s.produce(at, req)
	case *kmsg.FetchRequest:
		return s.fetch(at, req)
	case *kmsg.ListOffsetsRequest:
		return finishing(func(resp *kmsg.ListOffsetsResponse) { s.listOffsets(at, resp) })
	case *kmsg.CreateTopicsRequest:
		s.createTopics(req)
	case *kmsg.IncrementalAlterConfigsRequest:
		s.alterConfigs(req)
	case *kmsg.DescribeConfigsRequest:
		return s.describeConfigs(req)
	}
	return nil
}

// A finisher edits a response, and says how long to hold it back.
type finisher func(kmsg.Response) time.Duration

func finishing[R kmsg.Response](edit func(R)) finisher {
	return func(resp kmsg.Response) time.Duration {
		edit(resp.(R))
		return 0
	}
}

func (s *simulator) apiVersions(resp *kmsg.ApiVersionsResponse) {
	release, ownKeys := s.rules.protocol()
	var offered []kmsg.ApiVersionsResponseApiKey
	for _, api := range resp.ApiKeys {
		newest, known := release.LookupMaxKeyVersion(api.ApiKey)
		// These two are not simulated, and would name the storage.
		if key := kmsg.Key(api.ApiKey); known && key != kmsg.DescribeCluster && key != kmsg.DescribeTopicPartitions {
			api.MaxVersion = min(api.MaxVersion, newest)
			offered = append(offered, api)
		}
	}
	for _, key := range ownKeys {
		offered = append(offered, kmsg.ApiVersionsResponseApiKey{ApiKey: key})
	}
	resp.ApiKeys, resp.SupportedFeatures, resp.FinalizedFeatures = offered, nil, nil
}

func (s *simulator) metadata(at visit, resp *kmsg.MetadataResponse) {
	resp.Brokers = nil
	for _, id := range slices.Sorted(maps.Keys(s.brokers)) {
		b := s.brokers[id]
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: id, Host: b.Host, Port: simulatedPort, Rack: new(string(b.Zone))})
	}
	for _, t := range resp.Topics {
		if t.TopicID != [16]byte{} {
			s.names[t.TopicID] = *t.Topic
		}
		for i := range t.Partitions {
			if p := &t.Partitions[i]; at.find(*t.Topic, t.TopicID, p.Partition) && p.ErrorCode == 0 {
				s.rules.describe(at, p)
			}
		}
	}
}

func (s *simulator) findCoordinator(req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	name := func(key string, id *int32, host *string) {
		if b := s.brokers[s.coordinator(key)]; b != nil && *id == storageID {
			*id, *host = b.ID, b.Host
		}
	}
	name(req.CoordinatorKey, &resp.NodeID, &resp.Host)
	for i := range resp.Coordinators {
		c := &resp.Coordinators[i]
		name(c.Key, &c.NodeID, &c.Host)
	}
}

// produce takes out the writes that this broker refuses. With acks=0 nobody hears of it.
func (s *simulator) produce(at visit, req *kmsg.ProduceRequest) finisher {
	var refused []kmsg.ProduceResponseTopic
	for i, t := range req.Topics {
		req.Topics[i].Partitions = slices.DeleteFunc(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) bool {
			if !at.find(t.Topic, t.TopicID, p.Partition) || s.rules.takesWrite(at) {
				return false
			}
			answer := kmsg.NewProduceResponseTopicPartition()
			answer.Partition, answer.ErrorCode = p.Partition, kerr.NotLeaderForPartition.Code
			refused = append(refused, kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{answer}})
			return true
		})
	}
	return finishing(func(resp *kmsg.ProduceResponse) {
		for _, t := range refused {
			same := func(other kmsg.ProduceResponseTopic) bool {
				return other.Topic == t.Topic && other.TopicID == t.TopicID
			}
			if i := slices.IndexFunc(resp.Topics, same); i >= 0 {
				resp.Topics[i].Partitions = append(resp.Topics[i].Partitions, t.Partitions...)
			} else {
				resp.Topics = append(resp.Topics, t)
			}
		}
	})
}

func (s *simulator) listOffsets(at visit, resp *kmsg.ListOffsetsResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; at.find(t.Topic, [16]byte{}, p.Partition) && !s.rules.listsOffsets(at) {
				p.ErrorCode, p.Offset = kerr.NotLeaderForPartition.Code, -1
			}
		}
	}
}

func (s *simulator) createTopics(req *kmsg.CreateTopicsRequest) {
	for i := range req.Topics {
		t, topic := &req.Topics[i], &simulatedTopic{}
		assignment := s.place(t.NumPartitions, t.ReplicationFactor)
		for _, p := range t.ReplicaAssignment {
			assignment = append(assignment, p.Replicas)
		}
		for _, replicas := range assignment {
			topic.partitions = append(topic.partitions, &placement{replicas: replicas, owner: replicas[0]})
		}
		topic.diskless = slices.ContainsFunc(t.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool {
			return c.Name == disklessSetting && *c.Value == "true"
		})
		s.topics[t.Topic] = topic
		t.NumPartitions, t.ReplicationFactor, t.ReplicaAssignment, t.Configs = int32(len(assignment)), 1, nil, nil
	}
}

func (s *simulator) alterConfigs(req *kmsg.IncrementalAlterConfigsRequest) {
	for i := range req.Resources {
		if r := &req.Resources[i]; r.ResourceType == kmsg.ConfigResourceTypeBroker {
			for _, c := range r.Configs {
				s.brokerSettings[c.Name] = *c.Value
			}
			r.Configs = nil
		}
	}
}

// describeConfigs adds the backend's own settings to the storage's.
func (s *simulator) describeConfigs(req *kmsg.DescribeConfigsRequest) finisher {
	asked := slices.Clone(req.Resources)
	for i, r := range asked {
		if r.ResourceType == kmsg.ConfigResourceTypeBroker && r.ResourceName != "" {
			req.Resources[i].ResourceName = "1"
		}
	}
	return finishing(func(resp *kmsg.DescribeConfigsResponse) {
		for i, r := range asked {
			answer := &resp.Resources[i]
			answer.ResourceName = r.ResourceName
			for _, c := range s.rules.settings(&s.layout, r) {
				if len(r.ConfigNames) == 0 || slices.Contains(r.ConfigNames, c.Name) {
					answer.Configs = append(answer.Configs, c)
				}
			}
		}
	})
}
