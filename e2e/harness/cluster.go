package harness

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	clientPort       = 9092
	controllerPort   = 9190
	replicationPort  = 9191
	controllerNodeID = 9000
)

// ClusterOptions shape a cluster. The zero value gives brokers 1, 2 and 3 in ZoneA, ZoneB and ZoneC.
type ClusterOptions struct {
	Version  string  // default KafkaVersion()
	NodeIDs  []int32 // one broker each, placed in Zones() in turn
	Selector bool    // RackAwareReplicaSelector
	NoRacks  bool    // no broker.rack, though the brokers keep their zones
	// SeparateController lets every broker be stopped. Otherwise the first is also the only controller.
	SeparateController bool
	Listeners          []Listener // besides the plaintext one
	Properties         Properties // override the brokers' settings
	FormatArgs         []string   // for kafka-storage format, such as --add-scram
	NoTaps             bool       // clients reach the brokers themselves: no Meter and no FailFetches
	TapReplication     bool       // lets CutReplication and DelayReplication work
	OffsetsPartitions  int32      // of the groups' offsets topic; default 3

	// Places puts each broker somewhere other than loopback, untapped. A separate controller joins the first.
	Places []Place
	Dial   DialFunc // how the harness's own clients reach those places

	Install  *Install  // a fork to run in place of Apache Kafka
	Simulate Simulator // runs in place of any broker process
}

// A Listener is a further client listener. Those with TLS are not tapped.
type Listener struct {
	Name     string
	Protocol string // SSL, SASL_PLAINTEXT or SASL_SSL
	Port     int
}

// A Place is where a process runs.
type Place struct {
	Host   string
	Prefix []string // of its command line, such as ip netns exec NAME
}

// A Cluster is a running KRaft cluster.
type Cluster struct {
	Brokers []*Broker
	Admin   *kadm.Client // connected directly

	owner     testing.TB
	options   ClusterOptions
	id        string
	runtime   nodeRuntime
	voter     string
	client    *kgo.Client
	ledger    *ledger
	loginCuts sync.Map // client.id to how many logins are still to pass
}

// StartCluster returns once every broker serves.
func StartCluster(t testing.TB, options ClusterOptions) *Cluster {
	t.Helper()
	options.Version = cmp.Or(options.Version, KafkaVersion())
	options.OffsetsPartitions = cmp.Or(options.OffsetsPartitions, 3)
	options.NoTaps = options.NoTaps || options.Places != nil
	options.Listeners = append([]Listener{{"CLIENT", "PLAINTEXT", clientPort}}, options.Listeners...)
	if options.NodeIDs == nil {
		options.NodeIDs = []int32{1, 2, 3}
	}
	c := &Cluster{
		owner:   t,
		options: options,
		id:      rand.Text()[:21] + "A", // 16 bytes in base64
		ledger:  newLedger(),
	}
	for i, id := range options.NodeIDs {
		c.Brokers = append(c.Brokers, c.newBroker(i, id))
	}

	if options.Simulate == nil {
		c.runtime = newNodeRuntime(t, options)
		c.placeController()
	}
	for _, b := range c.Brokers {
		b.launch(t)
	}
	c.client = c.Connect(t)
	c.Admin = kadm.NewClient(c.client)
	for _, b := range c.Brokers {
		b.awaitServing(t)
	}
	return c
}

// placeController starts a separate controller, or else gives that role to the first broker.
func (c *Cluster) placeController() {
	first := c.Brokers[0]
	listener := hostPort(first.place.Host, controllerPort)
	if !c.options.SeparateController {
		c.voter, first.isController = fmt.Sprintf("%d@%s", first.ID, listener), true
		return
	}
	c.voter = fmt.Sprintf("%d@%s", controllerNodeID, listener)
	c.startNode(c.owner, "controller", first.place, c.nodeProperties().With(Properties{
		"node.id":       strconv.Itoa(controllerNodeID),
		"process.roles": "controller",
		"listeners":     "CONTROLLER://" + listener,
		"log.dirs":      c.owner.TempDir(),
	}))
}

func (c *Cluster) startNode(t testing.TB, name string, place Place, properties Properties) *Process {
	t.Helper()
	args := append([]string{properties.File(c.owner), "--cluster-id", c.id}, c.options.FormatArgs...)
	process, err := Command{Name: name, Args: place.command(c.runtime.command(args)), Env: c.runtime.Env}.start(c.owner)
	Must(t, "starting "+name, err)
	return process
}

func (c *Cluster) nodeProperties() Properties {
	protocols := []string{"CONTROLLER:PLAINTEXT", "REPLICATION:PLAINTEXT"}
	for _, l := range c.options.Listeners {
		protocols = append(protocols, l.Name+":"+l.Protocol)
	}
	replicas := strconv.Itoa(min(3, len(c.Brokers)))
	return Properties{
		"controller.quorum.voters":       c.voter,
		"controller.listener.names":      "CONTROLLER",
		"listener.security.protocol.map": strings.Join(protocols, ","),

		"auto.create.topics.enable":    "false",
		"auto.leader.rebalance.enable": "false",
		"default.replication.factor":   replicas,
		"min.insync.replicas":          strconv.Itoa(min(2, len(c.Brokers))),

		"offsets.topic.num.partitions":                     strconv.Itoa(int(c.options.OffsetsPartitions)),
		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.num.partitions":             "3",
		"transaction.state.log.replication.factor":         replicas,
		"share.coordinator.state.topic.num.partitions":     "3",
		"share.coordinator.state.topic.replication.factor": replicas,
		"group.initial.rebalance.delay.ms":                 "0",
		"group.consumer.min.heartbeat.interval.ms":         "1000",
		"group.consumer.heartbeat.interval.ms":             "1000",
		"broker.heartbeat.interval.ms":                     "500",

		// On a busy machine a transaction can take longer to end than the default wait for the next to begin.
		"add.partitions.to.txn.retry.backoff.max.ms": "3000",

		"num.network.threads":            "2",
		"num.io.threads":                 "3",
		"background.threads":             "2",
		"log.cleaner.dedupe.buffer.size": "2097152",
		"log.index.size.max.bytes":       "262144",
	}.With(c.options.Properties)
}

// Bootstrap lists the brokers' plaintext addresses, separated by commas.
func (c *Cluster) Bootstrap() string { return c.BootstrapOn(clientPort) }

// BootstrapOn is Bootstrap for the listener with that port.
func (c *Cluster) BootstrapOn(port int) string {
	var addresses []string
	for _, b := range c.Brokers {
		addresses = append(addresses, b.AddressOn(port))
	}
	return strings.Join(addresses, ",")
}

// In returns the first broker of a zone.
func (c *Cluster) In(zone Zone) *Broker {
	for _, b := range c.Brokers {
		if b.Zone == zone {
			return b
		}
	}
	panic("no broker in " + zone)
}

// Connect returns a franz-go client that talks to the brokers directly.
func (c *Cluster) Connect(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	return Client{Bootstrap: c.Bootstrap(), ID: "harness", Dial: c.options.Dial}.
		Connect(t, append([]kgo.Opt{kgo.MetadataMinAge(50 * time.Millisecond)}, options...)...)
}

func (p Place) command(args []string) []string {
	return append(append([]string{}, p.Prefix...), args...)
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
