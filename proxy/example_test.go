package proxy_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func Example() {
	// An embedded cluster takes the place of yours.
	cluster, err := zonecluster.Start(zonecluster.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	server, err := proxy.New(proxy.Config{
		Upstream:    cluster.Addrs(),
		Listen:      "127.0.0.1:0",
		BrokerPorts: proxy.PortRange{First: 29400, Last: 29402},
		Settings:    proxy.Settings{Policy: routing.Policy{OwnZone: "use1-az2"}},
	})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	go server.Serve(context.Background()) //nolint:errcheck // Close gives the same error

	client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr().String()))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(context.Background(), client)
	if err != nil {
		panic(err)
	}
	for _, b := range metadata.Brokers {
		fmt.Println(*b.Rack, b.Host, b.Port)
	}
	// Unordered output:
	// use1-az1 127.0.0.1 29400
	// use1-az2 127.0.0.1 29401
	// use1-az3 127.0.0.1 29402
}
