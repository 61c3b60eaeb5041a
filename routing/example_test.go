package routing_test

import (
	"fmt"
	"net/netip"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/routing"
)

func Example() {
	blocks, err := cidr.Parse("us-east-1a@10.0.0.0/19<>us-east-1b@10.0.32.0/19")
	if err != nil {
		panic(err)
	}
	policy := routing.Policy{
		Rules:     cidr.NewTable(blocks, cidr.First),
		Aliases:   map[string]string{"us-east-1b": "use1-az2"},
		Overrides: []routing.Override{{ClientID: routing.NewPatterns("billing-*"), Mode: routing.Observe}},
	}
	where := policy.Resolve(routing.Client{Addr: netip.MustParseAddr("10.0.40.7"), ID: "billing-3"}, nil)
	fmt.Println(where.Zone, where.Source, where.Mode)
	// Output: use1-az2 address observe
}
