package proxy

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// brokerRulesConfig places AutoMQ's clients by their address. Brokers list it only if it is set, and hide its value.
	brokerRulesConfig = "automq.zone.cidr.blocks"
	brokerRulesLast   = time.Minute
	// describeConfigsVersion is the oldest that Kafka 4 has.
	describeConfigsVersion = 1
)

// brokerRules is whether brokers place clients by their address.
type brokerRules uint8

const (
	rulesUnasked brokerRules = iota
	// rulesUntold: no broker would say.
	rulesUntold
	rulesUnset
	rulesSet
)

// clusterKind is what the brokers have shown of themselves, whatever the settings say. It never changes.
type clusterKind struct {
	// backend is from routing.Recognise.
	backend string
	rules   brokerRules
}

// recognise takes in the APIs that a broker offers.
func (s *Server) recognise(offered []kmsg.ApiVersionsResponseApiKey) {
	found := routing.Recognise(func(key int16) bool {
		return slices.ContainsFunc(offered, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key })
	})
	was := s.cluster.Load()
	if found == "" || found == was.backend || !s.cluster.CompareAndSwap(was, &clusterKind{backend: found}) {
		return
	}
	if s.cfg.Backend.Leaderless {
		s.log.Warn("the cluster is not leaderless, so clients are shown its real leaders: use backend " + found)
	}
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
	if !due && kind.rules != rulesUnasked {
		return nil
	}
	s.rulesAsked.Store(now)
	rules, err := c.describeBrokerRules(r.who)
	if err != nil {
		return err
	}
	s.learnBrokerRules(rules, r.who)
	r.who = c.identify(r.who.id, r.who.rack)
	return nil
}

func (c *conn) describeBrokerRules(who *identity) (brokerRules, error) {
	s := c.server
	// The timeout must not count the requests that are ahead.
	if _, err := c.settle(); err != nil {
		return rulesUntold, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Limits.HandshakeTimeout)
	defer cancel()
	if len(s.topology.Brokers().All()) == 0 {
		listed, err := c.metadataRequest(nil, metadataWithRacks).RequestWith(ctx, c)
		if err != nil {
			return rulesUntold, err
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
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return rulesUntold, err
	}
	rules := rulesUntold
	for _, described := range resp.Resources {
		if slices.ContainsFunc(described.Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool { return c.Name == brokerRulesConfig }) {
			return rulesSet, nil
		}
		if described.ErrorCode == 0 {
			rules = rulesUnset
		}
	}
	return rules, nil
}

// learnBrokerRules keeps an earlier answer when this client is refused one.
func (s *Server) learnBrokerRules(rules brokerRules, asker *identity) {
	was := s.cluster.Load()
	for ; was.rules != rules && (rules != rulesUntold || was.rules == rulesUnasked); was = s.cluster.Load() {
		if !s.cluster.CompareAndSwap(was, &clusterKind{was.backend, rules}) {
			continue
		}
		switch rules {
		case rulesUntold:
			s.log.Warn("cannot tell whether the brokers have "+brokerRulesConfig+", so observed clients are not tagged: "+
				"allow a client DescribeConfigs on the cluster", zap.String("client_id", clip(asker.id)))
		case rulesSet:
			s.log.Info("the brokers have " + brokerRulesConfig + ", so clients are tagged by their address in every mode")
		}
	}
}
