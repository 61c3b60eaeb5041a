package harness

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// BrokersOwnHost stands for each broker's advertised host in the value of a property.
const BrokersOwnHost = "{host}"

// A Broker is one node of a Cluster. Its methods that stop and start it are not for concurrent use.
type Broker struct {
	ID   int32
	Zone Zone
	Host string // as advertised to clients

	cluster          *Cluster
	place            Place
	dataDir          string
	isController     bool
	process          *Process // nil if it is simulated
	stopSimulated    func()
	probe            atomic.Pointer[kgo.Client] // seeded with this broker alone; nil while it is down
	taps             []*tap
	faults           fetchFaults
	cutOff           atomic.Bool
	fetchDelay       atomic.Int64 // nanoseconds
	replicationDelay atomic.Int64 // nanoseconds
}

func (c *Cluster) newBroker(index int, id int32) *Broker {
	b := &Broker{ID: id, Zone: Zones()[index%len(Zones())], cluster: c, dataDir: c.owner.TempDir()}
	if c.options.Places != nil {
		b.place = c.options.Places[index]
	} else {
		b.place.Host = NewHost(c.owner)
	}
	b.Host = b.place.Host
	if !c.options.NoTaps {
		b.Host = NewHost(c.owner)
	}
	c.owner.Cleanup(b.closeTaps)
	return b
}

// Address is the broker's advertised plaintext address.
func (b *Broker) Address() string { return b.AddressOn(clientPort) }

// AddressOn is Address for the listener with that port.
func (b *Broker) AddressOn(port int) string { return hostPort(b.Host, port) }

func (b *Broker) launch(t testing.TB) {
	t.Helper()
	if b.cluster.options.Simulate != nil {
		b.simulate(t)
		return
	}
	replication := "REPLICATION://" + hostPort(b.place.Host, replicationPort)
	bound, advertised := []string{replication}, []string{replication}
	if b.cluster.options.TapReplication {
		advertised[0] = "REPLICATION://" + b.AddressOn(replicationPort)
		b.taps = append(b.taps, startTap(t, b, b.AddressOn(replicationPort), hostPort(b.place.Host, replicationPort)))
	}
	for _, l := range b.cluster.options.Listeners {
		address := b.AddressOn(l.Port)
		advertised = append(advertised, l.Name+"://"+address)
		if !b.cluster.options.NoTaps && !strings.HasSuffix(l.Protocol, "SSL") {
			address = hostPort(b.place.Host, l.Port)
			b.taps = append(b.taps, startTap(t, b, b.AddressOn(l.Port), address))
		}
		bound = append(bound, l.Name+"://"+address)
	}
	roles := "broker"
	if b.isController {
		roles += ",controller"
		bound = append(bound, "CONTROLLER://"+hostPort(b.place.Host, controllerPort))
	}
	properties := b.cluster.nodeProperties().With(Properties{
		"node.id":                    strconv.Itoa(int(b.ID)),
		"broker.rack":                string(b.Zone),
		"process.roles":              roles,
		"listeners":                  strings.Join(bound, ","),
		"advertised.listeners":       strings.Join(advertised, ","),
		"inter.broker.listener.name": "REPLICATION",
		"log.dirs":                   b.dataDir,
	})
	for key, value := range properties {
		properties[key] = strings.ReplaceAll(value, BrokersOwnHost, b.Host)
	}
	if b.cluster.options.NoRacks {
		delete(properties, "broker.rack")
	}
	if b.cluster.options.Selector {
		properties["replica.selector.class"] = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	}
	b.process = b.cluster.startNode(t, fmt.Sprintf("broker-%d", b.ID), b.place, properties)
}

// awaitServing waits until the broker answers and lists itself, and the rest of the cluster lists it.
func (b *Broker) awaitServing(t testing.TB) {
	t.Helper()
	client := b.cluster.Connect(b.cluster.owner, kgo.SeedBrokers(b.Address()))
	serves := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, client.SeedBrokers()[0])
		if err == nil && !slices.ContainsFunc(metadata.Brokers, b.is) {
			return fmt.Errorf("broker %d is fenced", b.ID)
		}
		return err
	}
	if b.process != nil {
		b.process.await(t, serves)
	}
	b.probe.Store(client)
	b.AwaitListed(t, true)
}

func (b *Broker) is(listed kmsg.MetadataResponseBroker) bool {
	return listed.NodeID == b.ID && listed.Host == b.Host
}

// AwaitListed waits until Metadata lists the broker, or no longer does.
func (b *Broker) AwaitListed(t testing.TB, want bool) {
	t.Helper()
	b.cluster.awaitMetadata(t, fmt.Sprintf("broker %d listed=%t", b.ID, want), []kmsg.MetadataRequestTopic{},
		func(metadata *kmsg.MetadataResponse) bool { return slices.ContainsFunc(metadata.Brokers, b.is) == want })
}

// Log returns what the broker's current run has logged.
func (b *Broker) Log() string { return b.process.Log() }

// Kill ends the broker with SIGKILL. The cluster notices when the broker's session times out.
func (b *Broker) Kill(t testing.TB) {
	t.Helper()
	b.withdraw(t)
	b.process.Kill()
	b.closeTaps()
}

// Stop shuts the broker down in good order, which first moves its leaders away.
func (b *Broker) Stop(t testing.TB) {
	t.Helper()
	b.withdraw(t)
	if b.process == nil {
		b.stopSimulated()
	} else {
		_ = b.process.Stop() // a JVM reports the signal as its status
	}
	b.closeTaps()
}

// Start runs a stopped or killed broker again, and waits until it serves.
func (b *Broker) Start(t testing.TB) {
	t.Helper()
	b.launch(t)
	b.awaitServing(t)
}

// StartAs is Start under a new advertised host, such as one from NewHost.
func (b *Broker) StartAs(t testing.TB, host string) {
	t.Helper()
	b.Host = host
	b.Start(t)
}

// Pause freezes the broker. Its kernel still accepts connections and bytes.
func (b *Broker) Pause(t testing.TB) {
	t.Helper()
	b.withdraw(t)
	b.process.Signal(syscall.SIGSTOP)
}

// Blackhole freezes the broker and drops every packet that clients send it, as if its host had gone.
func (b *Broker) Blackhole(t testing.TB) {
	t.Helper()
	b.Pause(t)
	for _, tap := range b.taps {
		tap.dropPackets(true)
	}
}

// Resume undoes Pause or Blackhole, and waits until the broker serves.
func (b *Broker) Resume(t testing.TB) {
	t.Helper()
	for _, tap := range b.taps {
		tap.dropPackets(false)
	}
	b.process.Signal(syscall.SIGCONT)
	b.awaitServing(t)
}

func (b *Broker) withdraw(t testing.TB) {
	t.Helper()
	if b.isController {
		t.Fatalf("broker %d is the only controller: set ClusterOptions.SeparateController", b.ID)
	}
	b.probe.Store(nil)
}

func (b *Broker) closeTaps() {
	for _, tap := range b.taps {
		tap.close()
	}
	b.taps = nil
}
