package routing

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/cidr"
)

func rules(t testing.TB, text string) *cidr.Table {
	t.Helper()
	blocks, err := cidr.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return cidr.NewTable(blocks, cidr.First)
}

func TestResolvePriority(t *testing.T) {
	racks := []string{"use1-az1", "use1-az2", "use1-az3"}
	for _, tc := range []struct {
		name, own, addr, id, rack string
		zone                      string
		source                    Source
	}{
		{"client.id beats the address", "", "10.0.1.1", "automq_az=use1-az3", "use1-az2", "use1-az3", SourceClientID},
		{"a framework's suffix is trimmed", "", "10.0.1.1", "app,diskless_az=use1-az2-consumer-1", "", "use1-az2", SourceClientID},
		{"every dialect is read", "", "10.9.9.9", "a;zone=use1-az3;b", "", "use1-az3", SourceClientID},
		{"an alias in client.id", "", "10.9.9.9", "x,ws_az=us-east-1b-0", "", "use1-az2", SourceClientID},
		{"an unknown tag falls through", "", "10.0.1.1", "automq_az=mars-1", "", "use1-az1", SourceAddress},
		{"a marker inside a word is no tag", "", "10.0.1.1", "timezone=use1-az3", "", "use1-az1", SourceAddress},
		{"the address beats a wrong rack", "", "10.0.1.1", "app", "use1-az3", "use1-az1", SourceAddress},
		{"a rule's alias", "", "10.0.2.1", "", "", "use1-az2", SourceAddress},
		{"an IPv4-mapped source", "", "::ffff:10.0.1.1", "", "", "use1-az1", SourceAddress},
		{"loopback is the proxy's zone, over the rack", "use1-az3", "127.0.0.1", "", "use1-az1", "use1-az3", SourceAddress},
		{"the rack beats the proxy's zone", "use1-az3", "10.9.9.9", "", "us-east-1b", "use1-az2", SourceRack},
		{"an unknown rack falls through", "use1-az3", "10.9.9.9", "", "<script>", "use1-az3", SourceProxy},
		{"nothing", "", "127.0.0.1", "app", "", "", SourceNone},
		{"a pin beats all", "", "10.0.1.1", "pinned,zone=use1-az2", "", "use1-az3", SourceOverride},
	} {
		t.Run(tc.name, func(t *testing.T) {
			policy := Policy{
				Rules:     rules(t, "use1-az1@10.0.1.0/24<>us-east-1b@10.0.2.0/24"),
				Aliases:   map[string]string{"us-east-1b": "use1-az2"},
				Overrides: []Override{{ClientID: NewPatterns("pinned*"), Zone: "use1-az3"}},
				OwnZone:   tc.own,
			}
			got := policy.Resolve(Client{Addr: netip.MustParseAddr(tc.addr), ID: tc.id, Rack: tc.rack}, racks)
			if want := (Resolution{Zone: tc.zone, Source: tc.source, Mode: Steer}); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestResolveMode(t *testing.T) {
	overrides := []Override{
		{ClientID: NewPatterns("canary-*"), Mode: Steer, Zone: "a"},
		{Source: netip.MustParsePrefix("10.1.0.0/16"), Mode: Observe},
		{ClientID: NewPatterns("leaver"), Source: netip.MustParsePrefix("10.0.0.0/16"), Mode: Bypass},
	}
	for _, tc := range []struct {
		name           string
		global         Mode
		addr, id, rack string
		want           Mode
	}{
		{"the default", 0, "10.0.0.1", "app", "", Steer},
		{"a canary", Observe, "10.0.0.1", "canary-1", "", Steer},
		{"not a canary", Observe, "10.0.0.1", "app", "", Observe},
		{"a later opt-out beats a canary", Steer, "10.1.0.1", "canary-1", "", Observe},
		{"noop beats a canary", Steer, "10.0.0.1", "canary-1", "noop", Observe},
		{"bypass holds for canaries", Bypass, "10.0.0.1", "canary-1", "", Bypass},
		{"both conditions match", Steer, "10.0.0.1", "leaver", "noop", Bypass},
		{"one condition matches", Steer, "10.2.0.1", "leaver", "", Steer},
	} {
		policy := Policy{Overrides: overrides, Mode: tc.global}
		if got := policy.Resolve(Client{Addr: netip.MustParseAddr(tc.addr), ID: tc.id, Rack: tc.rack}, nil).Mode; got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestPatterns(t *testing.T) {
	p := NewPatterns("logs.*", "a?c", "[x]")
	for text, want := range map[string]bool{"logs.a/b\n": true, "logsX": false, "abc": true, "abcd": false, "[x]": true, "x": false} {
		if p.Match(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
	if (Patterns{}).Match("") {
		t.Error("the empty set matches")
	}
}

// FuzzResolve requires that no client's text becomes a zone.
func FuzzResolve(f *testing.F) {
	f.Add("automq_az=use1-az1-consumer-1", "noop", "app-*")
	f.Add("x,zone="+strings.Repeat("-", 300), "use1-az1", `\*[`)
	f.Fuzz(func(t *testing.T, id, rack, glob string) {
		policy := Policy{Overrides: []Override{{ClientID: NewPatterns(glob), Mode: Observe}}}
		if got := policy.Resolve(Client{ID: id, Rack: rack}, []string{"use1-az1"}); got.Zone != "" && got.Zone != "use1-az1" {
			t.Errorf("zone %q", got.Zone)
		}
	})
}
