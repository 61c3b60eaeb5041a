package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

var autoMQKeys = []int16{501, 502, 503, 515}

// brokerRules is what AutoMQ's brokers say of automq.zone.cidr.blocks.
type brokerRules string

const (
	rulesSet    brokerRules = "set"
	rulesHidden brokerRules = "hidden"
	rulesUnset  brokerRules = "unset"
	rulesDenied brokerRules = "denied"
)

func (r brokerRules) answer(c *call) bool {
	req, asked := c.req.(*kmsg.DescribeConfigsRequest)
	if !asked {
		return false
	}
	resp := &kmsg.DescribeConfigsResponse{}
	for _, resource := range req.Resources {
		var described kmsg.DescribeConfigsResponseResource
		switch {
		case r == rulesDenied:
			described.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		case resource.ResourceName != fmt.Sprint(c.node):
			described.ErrorCode = kerr.InvalidRequest.Code
		default:
			config := kmsg.DescribeConfigsResponseResourceConfig{Name: resource.ConfigNames[0], IsSensitive: r == rulesHidden}
			if r == rulesSet {
				config.Value = new("az1@127.0.0.0/8<>az3@127.0.0.1/32")
			}
			described.Configs = append(described.Configs, config)
		}
		resp.Resources = append(resp.Resources, described)
	}
	c.reply(resp)
	return true
}

// startAutoMQ does not wait for the proxy to list the brokers.
func startAutoMQ(t *testing.T, rules brokerRules, mode routing.Mode, options ...option) (*scripted, *fixture) {
	brokers := newScripted(t, scriptedOptions{moreKeys: autoMQKeys})
	brokers.on(rules.answer)
	inMode := func(cfg *proxy.Config) { cfg.Settings.Policy.Mode = mode }
	return brokers, brokers.front(append([]option{backend(t, "automq"), inZone("az2"), inMode}, options...)...)
}

func TestObserveTagsAClientOnlyAsAutoMQWouldHave(t *testing.T) {
	t.Parallel()
	for rules, want := range map[brokerRules]string{rulesSet: "automq_az=az3&app", rulesHidden: "automq_az=az2&app", rulesUnset: "app", rulesDenied: "app"} {
		brokers, f := startAutoMQ(t, rules, routing.Observe, func(cfg *proxy.Config) { cfg.Settings.Policy.Rules = cidr.NewTable(nil, cidr.Longest) })
		c := f.bootstrap().as(java)
		for _, req := range []kmsg.Request{metadata(), fetch(12), metadata()} {
			c.ask(req)
			equal(t, string(rules), brokers.last(kmsg.Key(req.Key())).clientID, want)
		}
		equal(t, "questions", len(brokers.seen(kmsg.DescribeConfigs)), 1)
		equal(t, "a warning", f.logs.FilterMessageSnippet("allow a client DescribeConfigs").Len() == 1, rules == rulesDenied)
	}
}

func TestWhatAutoMQsOwnRulesWouldSaveIsNotClaimed(t *testing.T) {
	t.Parallel()
	for rules, claimed := range map[brokerRules]bool{rulesSet: false, rulesUnset: true} {
		_, f := startAutoMQ(t, rules, routing.Steer, inZone("az3"))
		c := f.warm().broker(2).as(java)
		c.ask(metadata())
		c.ask(produce(1, noise(1, 10_000)))
		equal(t, string(rules), f.Snapshot().Savings.Avoided > 0, claimed)
	}
}

// leaderAddress gives where the client would send a write, or "" if it has no leader.
func (c *client) leaderAddress() string {
	c.t.Helper()
	resp := c.ask(metadata()).(*kmsg.MetadataResponse)
	for _, b := range resp.Brokers {
		if b.NodeID == resp.Topics[0].Partitions[0].Leader {
			return fmt.Sprintf("%s:%d", b.Host, b.Port)
		}
	}
	return ""
}

func TestBypassNeverSendsAClientToALeaderThatAutoMQChoseForTheProxy(t *testing.T) {
	t.Parallel()
	const direct, proxied, nowhere = "127.0.0.1:", "proxy.test:19000", ""
	franzGo, stranger := software{"kgo", "v1.22.5"}, software{"other", "1.0.0"}
	for _, test := range []struct {
		software software
		rules    brokerRules
		backend  string
		id       string
		leader   string
		leaves   bool
	}{
		{librdkafka, rulesSet, "automq", "app", nowhere, true},
		{librdkafka, rulesSet, "kafka", "app", nowhere, true},
		{java, rulesUnset, "automq", "app", nowhere, true},
		{franzGo, rulesSet, "automq", "app", proxied, true},
		{stranger, rulesSet, "automq", "app", proxied, false},
		{stranger, rulesDenied, "automq", "app", proxied, false},
		{stranger, rulesUnset, "automq", "app", direct, true},
		{stranger, rulesSet, "automq", "automq_az=az1&app", direct, true},
	} {
		name := fmt.Sprint(test)
		brokers, f := startAutoMQ(t, test.rules, routing.Bypass, backend(t, test.backend))
		connect := func() *client {
			c := f.bootstrap()
			c.id = test.id
			return c.as(test.software)
		}
		if got := connect().leaderAddress(); !strings.HasPrefix(got, test.leader) || (got == "") != (test.leader == nowhere) {
			t.Errorf("%s: writes go to %q", name, got)
		}
		equal(t, name+": has a real broker to ask", connect().brokers()[0] == brokers.node(0).address, test.leaves)
		equal(t, name+": is named as staying", f.logs.FilterMessageSnippet("stays despite bypass").Len() == 1, !test.leaves)
	}
}

func TestABootstrapConnectionEndsOnceItHasGivenNoLeaders(t *testing.T) {
	t.Parallel()
	_, f := startAutoMQ(t, rulesSet, routing.Bypass)
	c := f.bootstrap().as(librdkafka)
	equal(t, "leader", c.leader(), topology.NoBrokerID)
	c.wantClosed()
	f.wantCloses(ending.Bypass, 1)
}

func TestALateAutoMQBrokerResetsNoConsumer(t *testing.T) {
	t.Parallel()
	const logStart = 50
	for _, version := range []int16{4, 10, 12, 13} {
		brokers, f := startAutoMQ(t, rulesUnset, routing.Steer)
		brokers.on(func(c *call) bool {
			switch c.key {
			case kmsg.Fetch:
				resp := fetched(version, nil)
				resp.Topics[0].Partitions[0].ErrorCode = kerr.OffsetOutOfRange.Code
				c.reply(resp)
			case kmsg.ListOffsets:
				c.reply(&kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{
					Topic: topicName, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: logStart}},
				}}})
			default:
				return false
			}
			return true
		})
		c, req := f.warm().broker(1), fetch(version)
		for offset, want := range map[int64]int16{logStart + 1: 0, logStart - 1: kerr.OffsetOutOfRange.Code} {
			req.Topics[0].Partitions[0].FetchOffset = offset
			equal(t, fmt.Sprint("v", version, ": the first error at ", offset), c.fetch(req).ErrorCode, 0)
			equal(t, fmt.Sprint("v", version, ": the second error at ", offset), c.fetch(req).ErrorCode, want)
		}
		equal(t, "questions", len(brokers.seen(kmsg.ListOffsets)), 2)
		f.wantNoFailure()
	}
}

func TestFranzGoHasOtherLeadersBeforeItHasTheRealAddresses(t *testing.T) {
	t.Parallel()
	brokers, f := startAutoMQ(t, rulesSet, routing.Bypass)
	c := f.bootstrap().as(software{"kgo", "v1.22.5"})
	equal(t, "the first address of the old leader", c.brokers()[0], "proxy.test:19000")
	equal(t, "the second", c.brokers()[0], brokers.node(0).address)
}
