package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Config is what a Server is started with. Only Upstream, and Listen or
// Mappings, are required.
type Config struct {
	// Upstream lists seed brokers as host:port.
	Upstream []string
	// Listen is the bootstrap address. Broker ports are bound on its host.
	Listen string
	// BrokerPorts gives each broker a port, by its node id.
	BrokerPorts PortRange
	// SNIRouting serves all brokers on Listen, told apart by the {id} in the
	// TLS server name. BrokerPorts is then unused.
	SNIRouting bool
	// Mappings give single brokers endpoints of their own.
	Mappings []Mapping
	// DialMappings maps a broker's host:port to the one to dial instead.
	DialMappings map[string]string

	Settings Settings
	Backend  routing.Backend
	// LeaderlessTopics are the topics whose leaders a leaderless backend has
	// rewritten; all of them if empty.
	LeaderlessTopics routing.Patterns
	// KeylessTopics are the topics whose producers are shown only local
	// leaders. KeylessClients, unless empty, narrows that by client.id.
	KeylessTopics, KeylessClients routing.Patterns

	// SendHomeAfter, unless zero, is the age at which a consumer's connection from
	// another zone is closed, so that it dials its own zone's proxies again.
	SendHomeAfter time.Duration

	// ProxyProtocolFrom lists the peers that must send a PROXY header. No other
	// peer's header is believed.
	ProxyProtocolFrom []netip.Prefix
	// AllowFrom, unless empty, lists the only clients that may connect.
	AllowFrom []netip.Prefix
	// ForbiddenKeys are API keys that end the connection that sends them.
	ForbiddenKeys []int16

	// ClientTLS serves TLS to clients.
	ClientTLS *tls.Config
	// BrokerTLS is called for each broker connection, so that it can follow
	// files. An empty ServerName is filled with the broker's host.
	BrokerTLS func() *tls.Config
	// SASL authenticates every broker connection on the client's behalf. If
	// nil, the client's own SASL passes through.
	SASL sasl.Mechanism
	// AnswerSASL accepts any SASL PLAIN or OAUTHBEARER login from loopback
	// clients without asking the broker.
	AnswerSASL bool

	// CountBy splits Snapshot.Savings by topic, consumer group or SASL user.
	CountBy []Dimension

	Limits Limits
	// KeepAlive is the TCP keep-alive period toward clients, and
	// BrokerKeepAlive toward brokers. Zero is a minute, and negative is off.
	KeepAlive, BrokerKeepAlive time.Duration
	// DialTimeout bounds connecting to one broker, TLS included.
	DialTimeout time.Duration
	Logger      *zap.Logger

	// ListenFunc and DialFunc replace TCP. Only a *net.TCPConn is spliced.
	ListenFunc func(address string) (net.Listener, error)
	DialFunc   func(ctx context.Context, address string) (net.Conn, error)

	// now is the clock. A test that sets it also gives the ticks.
	now func() time.Time
}

// Settings are what Reload can change while connections stay open.
type Settings struct {
	Policy routing.Policy
	// Advertise is the host that clients are told to dial. It may hold {zone}
	// (the client's, as brokers name it) and {id}. If it is empty, or needs a zone
	// that the client lacks, the name or address that the client dialled is used.
	Advertise string
	// AdvertiseByZone takes the place of Advertise for the zones that it lists.
	AdvertiseByZone map[string]string
}

// Mapping ties one broker to one endpoint. Broker is the host:port that the broker advertises, and a
// seed if Listen is set. Listen is where this proxy serves it, and Advertise what clients are told.
type Mapping = endpoint.Mapping

// PortRange runs from First to Last. The zero value has no ports.
type PortRange = endpoint.PortRange

// Limits bound what one client, or all of them, can make the proxy hold. A
// zero field takes its value from DefaultLimits.
type Limits struct {
	// FrameBytes bounds a request.
	FrameBytes int
	// DecodedBytes bounds a request that must be held whole to be edited.
	DecodedBytes int
	// InFlight bounds a connection's unanswered requests; more have to wait.
	InFlight    int
	Connections int
	// SideConnections bounds the connections on which routed reads are fetched.
	SideConnections int
	// Clients bounds the cache of clients, each a source IP and client.id.
	Clients int
	// CountedNames bounds the names of each dimension in CountBy.
	CountedNames int
	// HandshakeTimeout bounds the PROXY header, TLS, and a SASL exchange made by the proxy.
	HandshakeTimeout time.Duration
	// StallTimeout bounds how long a frame may make no progress.
	StallTimeout time.Duration
}

// DefaultLimits are above what Kafka's own defaults let a client do.
func DefaultLimits() Limits {
	return Limits{
		FrameBytes:       128 << 20,
		DecodedBytes:     8 << 20,
		InFlight:         4096,
		Connections:      50_000,
		SideConnections:  10_000,
		Clients:          20_000,
		CountedNames:     500,
		HandshakeTimeout: 30 * time.Second,
		StallTimeout:     2 * time.Minute,
	}
}

func (c Config) withDefaults() Config {
	d, l := DefaultLimits(), c.Limits
	c.Limits = Limits{
		FrameBytes:       cmp.Or(l.FrameBytes, d.FrameBytes),
		DecodedBytes:     cmp.Or(l.DecodedBytes, d.DecodedBytes),
		InFlight:         cmp.Or(l.InFlight, d.InFlight),
		Connections:      cmp.Or(l.Connections, d.Connections),
		SideConnections:  cmp.Or(l.SideConnections, d.SideConnections),
		Clients:          cmp.Or(l.Clients, d.Clients),
		CountedNames:     cmp.Or(l.CountedNames, d.CountedNames),
		HandshakeTimeout: cmp.Or(l.HandshakeTimeout, d.HandshakeTimeout),
		StallTimeout:     cmp.Or(l.StallTimeout, d.StallTimeout),
	}
	c.KeepAlive = cmp.Or(c.KeepAlive, time.Minute)
	c.BrokerKeepAlive = cmp.Or(c.BrokerKeepAlive, time.Minute)
	c.DialTimeout = cmp.Or(c.DialTimeout, 5*time.Second)
	if c.now == nil {
		c.now = time.Now
	}
	if c.Logger == nil {
		c.Logger = zap.NewNop()
	}
	return c
}

// Seeds lists Upstream and the mapped brokers.
func (c Config) Seeds() []string {
	seeds := append([]string(nil), c.Upstream...)
	for _, m := range c.Mappings {
		if m.Listen != "" {
			seeds = append(seeds, m.Broker)
		}
	}
	return seeds
}

// Validate reports the first setting that cannot work. New calls it.
func (c Config) Validate() error {
	switch {
	case len(c.Seeds()) == 0:
		return errors.New("upstream: name at least one broker, as HOST:PORT")
	case c.Listen == "" && len(c.Seeds()) == len(c.Upstream):
		return errors.New("listen: name an address for clients to bootstrap from")
	case c.BrokerPorts.Last < c.BrokerPorts.First:
		return fmt.Errorf("broker-ports: %s ends before it starts", c.BrokerPorts)
	case c.BrokerPorts.Len() == 0 && !c.SNIRouting && len(c.Mappings) == 0:
		return errors.New("broker-ports: brokers need endpoints: give a port range, mappings or sni-routing")
	case slices.ContainsFunc(c.CountBy, func(d Dimension) bool { return d > ByUser }):
		return errors.New("count-by: use ByTopic, ByGroup or ByUser")
	case c.SNIRouting && c.ClientTLS == nil:
		return errors.New("sni-routing: only TLS carries a server name, so the listener needs a certificate")
	}
	for _, seed := range c.Seeds() {
		if _, _, err := endpoint.SplitHostPort(seed); err != nil {
			return fmt.Errorf("upstream: %w", err)
		}
	}
	for _, m := range c.Mappings {
		if _, _, err := endpoint.SplitHostPort(cmp.Or(m.Advertise, m.Listen)); err != nil {
			return fmt.Errorf("mapping of %s: %w", m.Broker, err)
		}
	}
	return c.validateSettings(c.Settings)
}

func (c Config) validateSettings(s Settings) error {
	layout := c.layout()
	for _, host := range slices.AppendSeq([]string{s.Advertise}, maps.Values(s.AdvertiseByZone)) {
		if err := layout.CheckHost(host); err != nil {
			return fmt.Errorf("advertise: %w", err)
		}
	}
	return nil
}

func (c Config) layout() endpoint.Layout {
	return endpoint.Layout{Mappings: c.Mappings, ByName: c.SNIRouting, Ports: c.BrokerPorts, SharePorts: c.Backend.AnyBroker}
}

func (c Config) upstream() upstream.Config {
	return upstream.Config{
		Seeds: c.Seeds(), Mappings: c.DialMappings, TLS: c.BrokerTLS, SASL: c.SASL, DialFunc: c.DialFunc,
		KeepAlive: c.BrokerKeepAlive, DialTimeout: c.DialTimeout, LoginTimeout: c.Limits.HandshakeTimeout, Now: c.now,
	}
}
