package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoneproxy/zoneproxy/bench/internal/fleet"
	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

const loadSettling, loadWindow = 10 * time.Second, 20 * time.Second

// twin is one client through a proxy of its own, and the same with none.
type twin struct {
	name  string
	flags []string
	run   func(c *fleet.Cluster, ctx context.Context, bootstrap, id string) error
	// steered is set if it reads enough to be moved, which changes how its requests fall.
	steered bool
}

// twinsOn lists the groups of twins that run together. A group with no producer is idle.
func twinsOn(shape fleet.Shape) [][]twin {
	consume, producer := (*fleet.Cluster).Consume, twin{name: "producer", run: (*fleet.Cluster).Produce}
	routed, observed := []string{"--override", "via=route"}, []string{"--mode", "observe"}
	if shape.NoRacks {
		return [][]twin{{{"busy consumer", nil, consume, false}, producer}}
	}
	return [][]twin{
		{{"idle consumer", nil, consume, false}, {"idle, routed", routed, consume, false}, {"idle, observed", observed, consume, false}},
		{{"busy consumer", nil, consume, true}, {"busy, routed", routed, consume, true}, {"busy, observed", observed, consume, false}, producer},
	}
}

func loadShapes() (shapes []fleet.Shape) {
	for _, brokers := range []int{30, 200} {
		shapes = append(shapes,
			fleet.Shape{Brokers: brokers, Topics: 1, Partitions: 1000},
			fleet.Shape{Brokers: brokers, Topics: 2000, Partitions: 1},
			fleet.Shape{Brokers: brokers, Topics: 1, Partitions: 1000, NoRacks: true})
	}
	return shapes
}

// printBrokerLoad needs an idle machine too: the proxy leaves a starved follower as it would a silent one.
func (b *runner) printBrokerLoad(ctx context.Context, proxy target.Target) error {
	var lines [][]string
	defer func() {
		fmt.Print(table("Load on brokers, as a multiple of the direct client's", []string{"Cluster", "Client", "Requests", "Bytes", "Local reads", "Verdict"}, lines))
	}()
	for _, shape := range loadShapes() {
		log.Print(shape)
		cluster, err := fleet.Start(shape)
		if err != nil {
			return err
		}
		for _, twins := range twinsOn(shape) {
			measured, failed := b.compareLoads(ctx, cluster, proxy, twins)
			lines, err = append(lines, measured...), errors.Join(err, failed)
		}
		if cluster.Close(); err != nil {
			return fmt.Errorf("%s: %w", shape, err)
		}
	}
	return nil
}

func (b *runner) compareLoads(ctx context.Context, cluster *fleet.Cluster, proxy target.Target, twins []twin) (lines [][]string, err error) {
	ctx, stop := context.WithCancel(ctx)
	clients, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		err = errors.Join(err, clients.Wait())
	}()
	for _, c := range twins {
		process, err := proxy.Start(ctx, target.Setup{Brokers: cluster.Addrs(), Zone: fleet.Zone, Flags: c.flags, CPU: b.proxyCPU, Dir: b.dir})
		if err != nil {
			return nil, err
		}
		clients.Go(func() error { return process.Stop(c.run(cluster, ctx, process.Bootstrap, c.name)) })
		clients.Go(func() error { return c.run(cluster, ctx, cluster.Addrs()[0], c.directID()) })
	}
	for _, wait := range []time.Duration{loadSettling, loadWindow} {
		cluster.Reset()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
		}
	}
	for _, c := range twins {
		lines = append(lines, c.judge(cluster))
	}
	return lines, nil
}

// directID is as long as the name, since every request carries it.
func (c twin) directID() string { return "~" + c.name[1:] }

func (c twin) judge(cluster *fleet.Cluster) []string {
	proxied, direct := cluster.LoadOf(c.name, true), cluster.LoadOf(c.directID(), false)
	requests, bytes, local := proxied.Requests/direct.Requests, proxied.Bytes/direct.Bytes, absent
	met := requests <= 1.05 && bytes <= 1.05
	if c.steered {
		met, local = bytes <= 1.01, fmt.Sprintf("%.1f%%", 100*proxied.Local/proxied.Fetched)
	}
	return []string{cluster.String(), c.name, fmt.Sprintf("%.3f", requests), fmt.Sprintf("%.3f", bytes), local, verdictOf(met)}
}
