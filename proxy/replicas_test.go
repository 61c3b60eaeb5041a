package proxy_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// byTag makes the second broker the only replica for a tagged client, and the first for any other.
func (s *scripted) byTag(c *call) bool {
	req, asked := c.req.(*kmsg.MetadataRequest)
	if !asked {
		return false
	}
	resp, only := s.metadata(req), int32(0)
	if strings.Contains(c.clientID, "diskless_az=") {
		only = 1
	}
	for _, t := range resp.Topics {
		t.Partitions[0] = kmsg.MetadataResponseTopicPartition{Leader: only, Replicas: []int32{only}, ISR: []int32{only}}
	}
	c.reply(resp)
	return true
}

func TestKeylessTopicsAndATagShareOneRequest(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "inkless"), inZone("az2"), func(cfg *proxy.Config) { cfg.KeylessTopics = routing.NewPatterns("*") })
	brokers.on(brokers.byTag)
	req := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new(topicName)}}}
	p := f.bootstrap().as(java).ask(req).(*kmsg.MetadataResponse).Topics[0].Partitions[0]
	equal(t, "leader and replica", [2]int32{p.Leader, p.Replicas[0]}, [2]int32{1, 0})
}

func TestTagMovesLeadersAndNotTheReplicasThatAMemberWatches(t *testing.T) {
	t.Parallel()
	withRack := fetch(12)
	withRack.Rack = "az3"
	for name, test := range map[string]struct {
		shows   kmsg.Request
		replica int32
	}{
		"a new client":            {apiVersions(), 0},
		"a consumer with a rack":  {withRack, 0},
		"a consumer with no rack": {fetch(12), 1},
		"a producer":              {produce(1, nil), 1},
	} {
		brokers, f := setup(t, backend(t, "inkless"), inZone("az2"))
		brokers.on(brokers.byTag)
		c := f.broker(1)
		c.ask(test.shows)
		before := len(brokers.seen(kmsg.Metadata))
		p := c.ask(metadata()).(*kmsg.MetadataResponse).Topics[0].Partitions[0]
		equal(t, name+": leader, replica and ISR", [3]int32{p.Leader, p.Replicas[0], p.ISR[0]}, [3]int32{1, test.replica, test.replica})
		equal(t, name+": asked twice", len(brokers.seen(kmsg.Metadata))-before == 2, test.replica == 0)
	}
}
