package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/routing"
)

const trimInterval = time.Second

// keep runs a fresh stage, so that the page shows only clients that are still there.
func keep(ctx context.Context, opts Options) error {
	s, err := newStage()
	if err != nil {
		return err
	}
	defer s.close()
	web, err := admin.New(fleet(s.zones), admin.Options{PricePerGB: admin.DefaultPricePerGB, Version: opts.Version})
	if err != nil {
		return err
	}
	for _, r := range s.showcaseRoles() {
		// Records are trimmed here, so a gap after a laptop's sleep is no fault.
		c, err := s.start(r, func(error) {})
		if err != nil {
			return err
		}
		defer c.close()
	}
	go func() {
		for sleep(ctx, trimInterval) == nil {
			s.cluster.Trim()
		}
	}()

	fmt.Fprintf(opts.Out, "\nNow running, with a few clients that still cross zones, so that the page has reasons to show.\n")
	fmt.Fprintf(opts.Out, "  Status page: http://%s\n", opts.Keep.Addr())
	for _, z := range s.zones {
		fmt.Fprintf(opts.Out, "  Bootstrap in %s: %s\n", z.name, z.proxy.Addr())
	}
	fmt.Fprintf(opts.Out, "Two groups use no proxy yet. See what they would save: zoneproxy estimate --upstream %s --cidr-blocks '%s' --duration 10s\n", s.cluster.Addrs()[0], s.rules())
	fmt.Fprintf(opts.Out, "Try a client of your own: kcat -b %s -C -q -t %s -o end -f '%%p %%o\\n'\nCtrl-C stops it.\n", s.zones[0].proxy.Addr(), keylessTopic)
	return web.Serve(ctx, opts.Keep)
}

// showcaseRoles are well-placed clients in every zone, one that is routed, one for each common reason to cross,
// and two groups that connect directly, for the estimate.
func (s *stage) showcaseRoles() []role {
	a, b, c := s.zones[0], s.zones[1], s.zones[2]
	roles := []role{
		{id: "checkout", key: kmsg.Produce, topic: keyedTopic, in: a, via: &a},
		{id: "legacy-etl", key: kmsg.Fetch, topic: keyedTopic, in: b, via: &b, opts: []kgo.Opt{kgo.SoftwareNameAndVersion("homegrown", "0.9")}},
		{id: "connect-s3-sink", key: kmsg.Fetch, topic: keyedTopic, in: c, via: &c, opts: []kgo.Opt{kgo.Rack(routing.NoopRack)}},
		{id: "fraud-model", key: kmsg.Fetch, topic: keyedTopic, in: c, via: &b},
		{id: "billing", key: kmsg.Fetch, topic: keyedTopic, in: b, opts: inGroup("billing")},
	}
	for _, z := range s.zones {
		roles = append(roles,
			role{id: "web-tracker", key: kmsg.Produce, topic: keylessTopic, in: z, via: &z},
			role{id: "flink-sessions", key: kmsg.Fetch, topic: keylessTopic, in: z, via: &z},
			role{id: "search-indexer", key: kmsg.Fetch, topic: keylessTopic, in: z, opts: inGroup("search-indexer")})
	}
	return roles
}

// inGroup commits often, so that a short estimate will do.
func inGroup(name string) []kgo.Opt {
	return []kgo.Opt{kgo.ConsumerGroup(name), kgo.AutoCommitInterval(time.Second)}
}
