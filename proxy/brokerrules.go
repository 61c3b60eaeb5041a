package proxy

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// brokerRulesConfig places AutoMQ's clients by their address.
	brokerRulesConfig = "automq.zone.cidr.blocks"
	brokerRulesLast   = time.Minute
	// describeConfigsVersion is the oldest that Kafka 4 has.
	describeConfigsVersion = 1
)

type rulesState uint8

const (
	rulesUnasked rulesState = iota
	// rulesUntold: no broker would say.
	rulesUntold
	rulesUnset
	rulesSet
)

// brokerRules is how brokers place clients by their address.
type brokerRules struct {
	state rulesState
	text  string
	// table is nil if text is hidden or unreadable.
	table *cidr.Table
}

// brokerRules gives nil if the brokers are not known to have any. The proxy's own stand for hidden ones.
func (w *identity) brokerRules() *cidr.Table {
	rules := &w.cluster.rules
	if rules.state == rulesSet && rules.table == nil {
		return w.settings.Policy.Rules
	}
	return rules.table
}

// askBrokerRules comes before a client's Metadata request, whose answer depends on them.
// It asks under the client's login.
func (c *conn) askBrokerRules(r *request) error {
	s, kind := c.server, r.who.cluster
	if kind.backend != routing.AutoMQ {
		return nil
	}
	// Until the first answer each connection asks, since none may go on without it.
	now, asked := int64(s.uptime()), s.rulesAsked.Load()
	due := time.Duration(now-asked) > brokerRulesLast && s.rulesAsked.CompareAndSwap(asked, now)
	if !due && kind.rules.state != rulesUnasked {
		return nil
	}
	s.rulesAsked.Store(now)
	resp, err := c.describeBrokerRules(r.who)
	if err != nil {
		return err
	}
	s.learnBrokerRules(readBrokerRules(resp), r.who)
	r.who = c.identify(r.who.id, r.who.rack)
	return nil
}

func (c *conn) describeBrokerRules(who *identity) (*kmsg.DescribeConfigsResponse, error) {
	s := c.server
	if len(s.topology.Brokers().All()) == 0 {
		listed, err := c.metadataRequest(nil, metadataWithRacks).RequestWith(s.ctx, inTurn{c})
		if err != nil {
			return nil, err
		}
		s.learn(who.View, c.broker.address, listed, time.Now())
	}
	// A broker describes only itself, and one behind a bootstrap name may be any.
	req := &kmsg.DescribeConfigsRequest{Version: describeConfigsVersion}
	for _, b := range s.topology.Brokers().All() {
		if who.serving == routing.NoBrokerID || b.ID == who.serving {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(b.ID)), ConfigNames: []string{brokerRulesConfig},
			})
		}
	}
	return req.RequestWith(s.ctx, inTurn{c})
}

func readBrokerRules(resp *kmsg.DescribeConfigsResponse) brokerRules {
	rules := brokerRules{state: rulesUntold}
	for _, described := range resp.Resources {
		if described.ErrorCode == 0 {
			rules.state = rulesUnset
		}
		for _, config := range described.Configs {
			// A release that does not define the setting lists it only if it is set, and hides its value.
			if rules.text = orEmpty(config.Value); config.Name != brokerRulesConfig || rules.text == "" && !config.IsSensitive {
				continue
			}
			rules.state = rulesSet
			if blocks, err := cidr.Parse(rules.text); err == nil && len(blocks) > 0 {
				rules.table = cidr.NewTable(blocks, cidr.Longest)
			}
			return rules
		}
	}
	return brokerRules{state: rules.state}
}

// learnBrokerRules keeps an earlier answer when this client is refused one.
func (s *Server) learnBrokerRules(rules brokerRules, asker *identity) {
	was := s.cluster.Load()
	isNews := func(old brokerRules) bool {
		return (old.state != rules.state || old.text != rules.text) && (rules.state != rulesUntold || old.state == rulesUnasked)
	}
	for ; isNews(was.rules); was = s.cluster.Load() {
		if !s.cluster.CompareAndSwap(was, &clusterKind{was.backend, rules}) {
			continue
		}
		switch rules.state {
		case rulesUntold:
			s.log.Warn("cannot tell whether the brokers have "+brokerRulesConfig+", so observed clients are not tagged: "+
				"allow a client DescribeConfigs on the cluster", zap.String("client_id", clip(asker.id)))
		case rulesSet:
			s.log.Info("the brokers have " + brokerRulesConfig + ", so clients that are not steered are tagged by their address")
		}
	}
}
