package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"runtime"
	"time"

	"github.com/zoneproxy/zoneproxy/bench/internal/frame"
	"github.com/zoneproxy/zoneproxy/bench/internal/load"
	"github.com/zoneproxy/zoneproxy/bench/internal/mock"
	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

const (
	patience = 10 * time.Second
	// idleRepeats is enough for memory, which other processes do not disturb.
	idleRepeats = 3
)

// sampler runs a row once through a target.
type sampler func(context.Context, row, target.Target) (sample, error)

type runner struct {
	options
	dir  string
	cert *target.Certificate
}

func applies(r row, t target.Target) bool {
	switch {
	case r.followers > 0:
		// The baseline may be a release that does not route.
		return t.Name == zoneproxy
	case r.zoneproxyOnly():
		return t.Steers
	case r.group == groupIdle:
		return t.IsProxy()
	default:
		return !r.tls || !t.PlainOnly
	}
}

// run interleaves: a repeat visits all rows, and a row all targets, starting
// with another each time, so that drift and noise fall on all alike.
func (b *runner) run(ctx context.Context, rows []row, targets []target.Target, take sampler) *results {
	res := newResults(rows, targets)
	for repeat := range b.repeats {
		for _, r := range rows {
			for i := range targets {
				t := targets[(i+repeat)%len(targets)]
				at := cell{r.name, t.Name}
				if !applies(r, t) || res.failures[at] != nil || r.group == groupIdle && repeat >= idleRepeats {
					continue
				}
				s, err := take(ctx, r, t)
				if ctx.Err() != nil {
					return res
				}
				progress := fmt.Sprintf("%d/%d %-26s %-18s", repeat+1, b.repeats, r.name, t.Name)
				if err != nil {
					res.failures[at] = err
					log.Printf("%s failed: %v", progress, err)
					continue
				}
				res.samples[at] = append(res.samples[at], s)
				log.Printf("%s %8.0f/s %9.1f µs CPU each", progress, s.perSecond(), s.cpuMicros())
			}
		}
	}
	return res
}

// sample starts a new proxy process and new mock brokers.
func (b *runner) sample(ctx context.Context, r row, t target.Target) (s sample, err error) {
	shape := mock.Config{Topics: max(r.topics, 1), Partitions: max(partitionsPerTopic, 1+r.Partitions*max(r.followers, 1)), AutoMQ: r.autoMQ, Followers: r.followers}
	setup := target.Setup{Zone: mock.Rack(load.LocalBroker), Blocks: r.blocks, Overrides: r.overrides, AutoMQ: r.autoMQ, Flags: r.flags, CPU: b.proxyCPU, Dir: b.dir}
	shape.Batch = frame.Batch(max(r.batchBytes, 100))
	if r.tls {
		shape.TLS, setup.TLS = b.cert.Config.Clone(), b.cert
	}
	if r.classicalKeys {
		shape.TLS.CurvePreferences = []tls.CurveID{tls.X25519}
	}
	cluster, err := mock.Start(shape)
	if err != nil {
		return s, err
	}
	defer cluster.Close()
	if setup.Brokers = cluster.Addrs(); r.checks {
		return check(ctx, t, setup, shape.Topics)
	}
	proxy, err := t.Start(ctx, setup)
	if err != nil {
		return s, err
	}
	defer func() { err = proxy.Stop(errors.Join(cluster.Err(), err)) }()

	client, err := load.Bootstrap(load.Config{Bootstrap: proxy.Bootstrap, Route: proxy.Route, TLS: shape.TLS, Cluster: shape, Patience: patience})
	if err != nil {
		return s, err
	}
	if t.Steers && !r.autoMQ && r.followers == 0 && r.group != groupLeaders {
		if err := client.AwaitHint(); err != nil {
			return s, err
		}
	}
	started, err := proxy.Usage()
	if err != nil {
		return s, err
	}
	observe := func(work func() (load.Result, error)) (sample, error) { return b.observe(ctx, r, t, proxy, work) }
	switch {
	case r.group == groupIdle:
		s, err = b.rest(client, r, observe)
	case r.clients > 0:
		s, err = b.poll(ctx, client, r, proxy.URL(r.page.path), observe)
	default:
		s, err = b.drive(ctx, client, r, observe)
	}
	s.started = started
	return s, err
}

// observer gives the sample of some work.
type observer func(work func() (load.Result, error)) (sample, error)

func (b *runner) drive(ctx context.Context, client *load.Client, r row, observe observer) (sample, error) {
	session, err := client.Open(r.Workload)
	if err != nil {
		return sample{}, err
	}
	defer session.Close()
	if _, err := session.Run(ctx, b.duration/4); err != nil {
		return sample{}, err
	}
	// The set-up's garbage must not be collected in the middle of the sample.
	runtime.GC()
	return observe(func() (load.Result, error) { return session.Run(ctx, b.duration) })
}

// rest counts connections opened as requests, and leaves them idle.
func (b *runner) rest(client *load.Client, r row, observe observer) (sample, error) {
	var session *load.Session
	s, err := observe(func() (result load.Result, err error) {
		start := time.Now()
		session, err = client.Open(r.Workload)
		result = load.Result{Requests: r.Connections, Elapsed: time.Since(start)}
		time.Sleep(b.settle)
		return result, err
	})
	if session == nil {
		return s, err
	}
	defer session.Close()
	// A proxy that dropped connections would look small.
	return s, errors.Join(err, session.Ping())
}

// observe reads what the proxy spends on work, and profiles it if asked to.
func (b *runner) observe(ctx context.Context, r row, t target.Target, proxy *target.Process, work func() (load.Result, error)) (s sample, err error) {
	if b.profileDir != "" && t.Steers {
		stop, startErr := proxy.Profile(ctx, filepath.Join(b.profileDir, t.Name+"-"+r.name+".perf"))
		if startErr != nil {
			return s, startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	var beforeErr, afterErr error
	s.before, beforeErr = proxy.Usage()
	s.Result, err = work()
	s.after, afterErr = proxy.Usage()
	return s, errors.Join(err, beforeErr, afterErr)
}
