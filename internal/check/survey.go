package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Cluster is what a cluster says of itself.
type Cluster struct {
	Brokers []Broker
	// Topics are those that the caller may describe, less Kafka's own.
	Topics []Topic
	// MaxVersions maps each API key that the broker serves to its newest version.
	// It is nil if the broker would not tell.
	MaxVersions map[int16]int16
	// Gaps are the questions that failed.
	Gaps []Gap
}

// Broker is one live broker.
type Broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
}

// Topic is one topic.
type Topic struct {
	Name       string
	Partitions []Partition
	// Configs is nil if the broker would not give them.
	Configs map[string]string
	// LeaderBound is set if a broker refused a partition that it does not lead.
	LeaderBound bool
}

// Partition is one partition's place.
type Partition struct {
	ID, Leader int32
	Replicas   []int32
}

const (
	disklessConfig = "diskless.enable"
	cleanupConfig  = "cleanup.policy"
)

func (t Topic) diskless() bool { return t.Configs[disklessConfig] == "true" }

func (c *Cluster) readMetadata(ctx context.Context, broker kmsg.Requestor) error {
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	if len(resp.Brokers) == 0 {
		return fmt.Errorf("%w (error code %d): it may be starting", ErrNoBrokers, resp.ErrorCode)
	}
	for _, b := range resp.Brokers {
		c.Brokers = append(c.Brokers, Broker{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), text(b.Rack)})
	}
	for _, t := range resp.Topics {
		if t.ErrorCode != 0 || t.IsInternal {
			continue
		}
		topic := Topic{Name: text(t.Topic)}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, Partition{p.Partition, p.Leader, p.Replicas})
		}
		c.Topics = append(c.Topics, topic)
	}
	slices.SortFunc(c.Brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(c.Topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (c *Cluster) readVersions(ctx context.Context, broker kmsg.Requestor) error {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "zoneproxy-check", "1"
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	// A refusal lists only ApiVersions itself, which says nothing of the rest.
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	if len(resp.ApiKeys) == 0 {
		return errors.New("the answer lists no API")
	}
	c.MaxVersions = map[int16]int16{}
	for _, api := range resp.ApiKeys {
		c.MaxVersions[api.ApiKey] = api.MaxVersion
	}
	return nil
}

func (c *Cluster) serves(key int16) bool {
	_, served := c.MaxVersions[key]
	return served
}

func (c *Cluster) readConfigs(ctx context.Context, broker kmsg.Requestor) error {
	if len(c.Topics) == 0 {
		return nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	open := unanswered{}
	for _, t := range c.Topics {
		open[t.Name] = leftOut
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name, ConfigNames: []string{disklessConfig, cleanupConfig},
		})
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, resource := range resp.Resources {
		if t := c.topic(resource.ResourceName); t != nil && resource.ErrorCode == 0 {
			t.Configs = map[string]string{}
			for _, config := range resource.Configs {
				t.Configs[config.Name] = text(config.Value)
			}
		}
		open.note(resource.ResourceName, resource.ErrorCode)
	}
	return open.err()
}

// probeLeaders asks for the end of two partitions of each topic that have
// different leaders. A broker of classic Kafka must refuse one of them.
func (c *Cluster) probeLeaders(ctx context.Context, broker kmsg.Requestor) error {
	const latest = -1
	req := kmsg.NewPtrListOffsetsRequest()
	open := unanswered{}
	for _, t := range c.Topics {
		asked := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
		lastLeader := int32(-1)
		for _, p := range t.Partitions {
			if p.Leader >= 0 && p.Leader != lastLeader && len(asked.Partitions) < 2 {
				lastLeader = p.Leader
				partition := kmsg.NewListOffsetsRequestTopicPartition()
				partition.Partition, partition.Timestamp = p.ID, latest
				asked.Partitions = append(asked.Partitions, partition)
			}
		}
		if len(asked.Partitions) > 0 {
			open[t.Name] = leftOut
			req.Topics = append(req.Topics, asked)
		}
	}
	if len(req.Topics) == 0 {
		return nil
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, answer := range resp.Topics {
		t := c.topic(answer.Topic)
		if t == nil || len(answer.Partitions) == 0 {
			continue
		}
		var failure int16
		for _, p := range answer.Partitions {
			t.LeaderBound = t.LeaderBound || p.ErrorCode == kerr.NotLeaderForPartition.Code
			failure = cmp.Or(failure, p.ErrorCode)
		}
		if t.LeaderBound {
			failure = 0
		}
		open.note(t.Name, failure)
	}
	return open.err()
}

const leftOut = "no answer"

// unanswered maps each topic that was asked about to why nothing is known of it.
type unanswered map[string]string

func (u unanswered) note(topic string, code int16) {
	if code == 0 {
		delete(u, topic)
	} else if _, asked := u[topic]; asked {
		u[topic] = kerr.TypedErrorForCode(code).Message
	}
}

// err names the topics by reason, or is nil if all were answered.
func (u unanswered) err() error {
	byReason := map[string][]string{}
	for _, topic := range slices.Sorted(maps.Keys(u)) {
		byReason[u[topic]] = append(byReason[u[topic]], topic)
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		parts = append(parts, fmt.Sprintf("%s for %s", reason, some(byReason[reason])))
	}
	if len(parts) == 0 {
		return nil
	}
	return errors.New(strings.Join(parts, "; "))
}

func (c *Cluster) topic(name string) *Topic {
	if i, ok := slices.BinarySearchFunc(c.Topics, name, func(t Topic, name string) int { return strings.Compare(t.Name, name) }); ok {
		return &c.Topics[i]
	}
	return nil
}

// topicsWhere names the topics that match.
func (c *Cluster) topicsWhere(match func(Topic) bool) []string {
	var names []string
	for _, t := range c.Topics {
		if match(t) {
			names = append(names, t.Name)
		}
	}
	return names
}

func text(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}
