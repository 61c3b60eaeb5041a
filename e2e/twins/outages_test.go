package twins

import (
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// ownProxy starts one that a trial can stop, or switch to another mode.
func (tr *trial) ownProxy(tw *twin, upstream string, flags ...string) *harness.Proxy {
	return harness.StartProxy(tr.t, harness.ProxyOptions{
		Flags:  append([]string{"--upstream", upstream, "--cidr-blocks", harness.ZoneRules}, flags...),
		Config: fmt.Sprintf("mode: %s\n", tw.way),
	})
}

func (tr *trial) stopAll(proxies []*harness.Proxy) {
	var stopping sync.WaitGroup
	for _, proxy := range proxies {
		stopping.Go(func() {
			if err := proxy.Stop(); err != nil {
				tr.t.Errorf("stopping a proxy: %v", err)
			}
		})
	}
	stopping.Wait()
}

// disconnectControl has the brokers do to the control what a proxy cannot help doing to its clients.
func (tr *trial) disconnectControl() {
	tr.t.Helper()
	if tr.DropConnections(tr.control.memberID(0)) == 0 {
		tr.fail("the control had no connection to drop")
	}
}

// cutControlLogin does what a cold replica does to a library that tries again. The others must be spared it.
func (tr *trial) cutControlLogin(after int64) {
	if tr.library.Name != "kafkajs" && tr.library.Name != "aiokafka" {
		tr.CutLogin(tr.control.memberID(0), after)
	}
}

// rollingRestart passes SCRAM through, so that each new replica needs a client's login to find the brokers.
func (s site) rollingRestart(t *testing.T) {
	s.each(t, "", func(l app.Library) bool { return l.SCRAM }, func(tr *trial) {
		const restarts = 4
		tr.options.User, tr.options.Password = zonenet.User, zonenet.Password
		tr.control.bootstrap = tr.BootstrapOn(saslPort)
		var replicas [2][]*harness.Proxy // each twin's first, and each twin's second
		for _, tw := range tr.proxied() {
			host := harness.NewHost(tr.t)
			first, second := tr.ownProxy(tw, tr.control.bootstrap, "--advertise", host), tr.ownProxy(tw, tr.control.bootstrap, "--advertise", host)
			replicas[0], replicas[1] = append(replicas[0], first), append(replicas[1], second)
			tw.bootstrap = tr.Balance(tr.t, host, first, second)
		}
		tr.cutControlLogin(1) // the first is at the bootstrap address
		tr.startOnFollower()

		stop := tr.topic.flow()
		for turn := range restarts {
			tr.stopAll(replicas[turn%2])
			tr.cutControlLogin(0)
			tr.disconnectControl()
			for _, replica := range replicas[turn%2] {
				replica.Start(tr.t)
			}
			tr.awaitRecords()
		}
		stop()
		tr.awaitMembership()
		tr.requireNoWorse()
	})
}

func (s site) bypass(t *testing.T) {
	s.each(t, "busy", anyLibrary, func(tr *trial) { bypassAndStop(tr, (*topic).flow) })
	s.each(t, "quiet", anyLibrary, func(tr *trial) { bypassAndStop(tr, func(*topic) func() { return func() {} }) })
}

func bypassAndStop(tr *trial, traffic func(*topic) (stop func())) {
	offsets := <-tr.spareOffsets
	defer func() { tr.spareOffsets <- offsets }()
	tr.control.group = tr.NewGroupOn(offsets)
	var proxies []*harness.Proxy
	for _, tw := range tr.proxied() {
		proxy := tr.ownProxy(tw, tr.Bootstrap())
		tw.bootstrap, proxies = proxy.Bootstrap(), append(proxies, proxy)
	}
	tr.startOnFollower()

	stop := traffic(tr.topic)
	for _, proxy := range proxies {
		proxy.Reconfigure(tr.t, "mode: bypass\n")
	}
	tr.disconnectControl()
	tr.MoveCoordinator(tr.t, tr.control.group)
	for _, proxy := range proxies {
		proxy.AwaitSafeToStop(tr.t)
	}
	tr.stopAll(proxies)
	stop()
	tr.awaitMembership()
	tr.requireNoWorse()
}

// awaitMembership shows that each twin still has its coordinator: it reads on, heartbeats and commits.
func (tr *trial) awaitMembership() {
	tr.t.Helper()
	meters := tr.newMeters()
	tr.topic.write(1)
	tr.awaitRecords()
	tr.await("two heartbeats", func(tw *twin) error {
		if sent := meters[tw].Requests(kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat).Total(); sent < 2 {
			return fmt.Errorf("it has sent %d", sent)
		}
		return nil
	})
	tr.await("a commit of the last record", func(tw *twin) error {
		committed, err := tr.Admin.FetchOffsets(tr.t.Context(), tw.group)
		for p, end := range tr.topic.ends() {
			if at := committed[tr.topic.name][p].At; err == nil && at != end {
				err = fmt.Errorf("partition %d is committed at %d of %d", p, at, end)
			}
		}
		return err
	})
}
