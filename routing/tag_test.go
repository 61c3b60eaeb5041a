package routing

import (
	"net/netip"
	"testing"

	"github.com/zoneproxy/zoneproxy/cidr"
)

// awsPolicy is what `zoneproxy rules` writes: blocks by zone id, and aliases from the names.
func awsPolicy(t *testing.T) *Policy {
	blocks, err := cidr.Parse("use1-az1@10.0.1.0/24<>use1-az2@10.0.2.0/24")
	if err != nil {
		t.Fatal(err)
	}
	return &Policy{
		Rules:     cidr.NewTable(blocks, cidr.First),
		Aliases:   map[string]string{"us-east-1a": "use1-az1", "us-east-1b": "use1-az2"},
		Overrides: []Override{{ClientID: NewPatterns("pinned*"), Zone: "use1-az2"}, {ClientID: NewPatterns("watched*"), Mode: Observe}},
	}
}

func TestTagsAreInTheBackendsOwnNames(t *testing.T) {
	ids, madeUp := []string{"use1-az1", "use1-az2"}, []string{"warpstream-fake-rack"}
	for _, test := range []struct {
		backend, id string
		racks       []string
		want        string
	}{
		{"automq", "app", ids, "automq_az=use1-az1&app"},
		{"automq", "automq_az=us-east-1b", ids, "automq_az=use1-az2"},
		{"automq", "", ids, "automq_az=use1-az1&github.com/segmentio/kafka-go"},
		{"automq", "watched", ids, ""},
		{"inkless", "", ids, "diskless_az=use1-az1"},
		{"warpstream", "app", madeUp, "app,ws_az=us-east-1a"},
		{"warpstream", "app,ws_az=us-east-1b", madeUp, "app,ws_az=us-east-1b"},
		{"warpstream", "app,ws_az=us-east-1b-consumer-1", madeUp, "app,ws_az=us-east-1b"},
		{"warpstream", "app,ws_az=use1-az2", madeUp, "app,ws_az=use1-az2"},
		{"warpstream", "app,ws_az=known-only-to-agents", madeUp, ""},
		{"warpstream", "pinned,ws_az=us-east-1a", madeUp, "pinned,ws_az=us-east-1b"},
		{"bufstream", "app", nil, "app,zone=us-east-1a"},
		{"bufstream", "app", ids, "app,zone=use1-az1"},
	} {
		backend, _ := ParseBackend(test.backend)
		tag, tagged := awsPolicy(t).Tag(&backend, Client{Addr: netip.MustParseAddr("10.0.1.5"), ID: test.id}, test.racks, nil)
		if tagged != (test.want != "") || tagged && tag.ID != test.want {
			t.Errorf("%s, %q: got %q, %t; want %q", test.backend, test.id, tag.ID, tagged, test.want)
		}
	}
}

func TestAnObservedClientIsTaggedByItsAddressAlone(t *testing.T) {
	backend, _ := ParseBackend(AutoMQ)
	policy := awsPolicy(t)
	policy.Mode, policy.OwnZone = Observe, "use1-az2"
	for client, want := range map[Client]string{
		{Addr: netip.MustParseAddr("10.0.1.5"), ID: "pinned"}:             "use1-az1",
		{Addr: netip.MustParseAddr("10.0.1.5"), ID: "automq_az=use1-az2"}: "",
		{Addr: netip.MustParseAddr("10.9.9.9"), ID: "app"}:                "",
	} {
		if tag, _ := policy.Tag(&backend, client, nil, policy.Rules); tag.Name != want {
			t.Errorf("%v: tagged %q, want %q", client, tag.Name, want)
		}
	}
}

func TestAClientsOwnTagIsReadAsItsBackendReadsIt(t *testing.T) {
	for _, test := range []struct{ backend, id, want string }{
		{"inkless", "app,diskless_az=use1-az1-consumer-1", "use1-az1"},
		{"inkless", "app,diskless_az=us-east-1a", ""},
		{"automq", "automq_az=use1-az1", "use1-az1"},
		{"automq", "automq_az=use1-az1-consumer-1", ""},
		{"warpstream", "app,ws_az=us-east-1a", "use1-az1"},
	} {
		backend, _ := ParseBackend(test.backend)
		if got := awsPolicy(t).OwnTag(&backend, test.id, []string{"use1-az1", "use1-az2"}); got != test.want {
			t.Errorf("%s, %q: got %q, want %q", test.backend, test.id, got, test.want)
		}
	}
}

func TestABrokerWithAMadeUpRackIsPlacedByItsAddress(t *testing.T) {
	for broker, want := range map[struct{ Rack, Host string }]string{
		{Rack: "made-up", Host: "10.0.2.7"}:    "use1-az2",
		{Rack: "us-east-1a", Host: "10.0.2.7"}: "use1-az1",
		{Rack: "made-up", Host: "agent.test"}:  "",
	} {
		if got := awsPolicy(t).BrokerZone(broker.Rack, broker.Host); got != want {
			t.Errorf("%+v: got %q, want %q", broker, got, want)
		}
	}
}
