package session

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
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
func askBrokerRules(s *Session, r *request) error {
	sh, kind := s.shared, r.who.cluster
	// Until the first answer each connection asks, since none may go on without it.
	if kind.backend != routing.AutoMQ || kind.rules.state != rulesUnasked && sh.rulesAsked.Within(brokerRulesLast, sh.Now()) {
		return nil
	}
	sh.rulesAsked.Set(sh.Now())
	resp, err := describeBrokerRules(s, r.who)
	if err != nil {
		return err
	}
	sh.learnBrokerRules(readBrokerRules(resp), r.who)
	r.who = s.identity()
	return nil
}

func describeBrokerRules(s *Session, who *identity) (*kmsg.DescribeConfigsResponse, error) {
	sh := s.shared
	if len(sh.topology.Brokers().All()) == 0 {
		listed, err := s.offer.metadataRequest(nil).RequestWith(sh.ctx, patientAsker{s})
		if err != nil {
			return nil, err
		}
		learnMetadata(s, who, listed)
	}
	// A broker describes only itself, and one behind a bootstrap name may be any.
	req := &kmsg.DescribeConfigsRequest{Version: describeConfigsVersion}
	for _, b := range sh.topology.Brokers().All() {
		if who.serving == topology.NoBrokerID || b.ID == who.serving {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(b.ID)), ConfigNames: []string{brokerRulesConfig},
			})
		}
	}
	return req.RequestWith(sh.ctx, patientAsker{s})
}

func readBrokerRules(resp *kmsg.DescribeConfigsResponse) brokerRules {
	rules := brokerRules{state: rulesUntold}
	for _, described := range resp.Resources {
		if described.ErrorCode == 0 {
			rules.state = rulesUnset
		}
		for _, config := range described.Configs {
			// A release that does not define the setting lists it only if it is set, and hides its value.
			if rules.text = codec.Text(config.Value); config.Name != brokerRulesConfig || rules.text == "" && !config.IsSensitive {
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
func (sh *Shared) learnBrokerRules(rules brokerRules, asker *identity) {
	was := sh.cluster.Load()
	isNews := func(old brokerRules) bool {
		return (old.state != rules.state || old.text != rules.text) && (rules.state != rulesUntold || old.state == rulesUnasked)
	}
	for ; isNews(was.rules); was = sh.cluster.Load() {
		if !sh.cluster.CompareAndSwap(was, &clusterKind{was.backend, rules}) {
			continue
		}
		switch rules.state {
		case rulesUntold:
			sh.Log.Warn("cannot tell whether the brokers have "+brokerRulesConfig+", so observed clients are not tagged: "+
				"allow a client DescribeConfigs on the cluster", zap.String("client_id", clip(asker.id)))
		case rulesSet:
			sh.Log.Info("the brokers have " + brokerRulesConfig + ", so clients that are not steered are tagged by their address")
		}
	}
}
