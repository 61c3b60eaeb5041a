package cidr_test

import (
	"fmt"
	"net/netip"

	"github.com/zoneproxy/zoneproxy/cidr"
)

func Example() {
	blocks, err := cidr.Parse("use1-az1@10.0.0.0/19,10.0.96.0/19<>use1-az2@10.0.32.0/19")
	if err != nil {
		panic(err)
	}
	block, found := cidr.NewTable(blocks, cidr.First).Lookup(netip.MustParseAddr("10.0.33.7"))
	fmt.Println(block.Zone, found)
	// Output: use1-az2 true
}
