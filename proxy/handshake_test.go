package proxy_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
)

func blocks(block string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(block)} }

func behindBalancer(cfg *proxy.Config) { cfg.ProxyProtocolFrom = blocks("127.0.0.0/8") }

func rules(t testing.TB, text string) *cidr.Table {
	parsed, err := cidr.Parse(text)
	must(t, err)
	return cidr.NewTable(parsed, cidr.First)
}

func proxyHeader(t testing.TB, version byte, source netip.Addr) []byte {
	dialled := netip.MustParseAddrPort("192.0.2.1:9092")
	if source.Is6() {
		dialled = netip.MustParseAddrPort("[2001:db8::1]:9092")
	}
	header, err := proxyproto.HeaderProxyFromAddrs(version,
		net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 40000)), net.TCPAddrFromAddrPort(dialled)).Format()
	must(t, err)
	return header
}

func TestProxyHeaderGivesTheZoneAndTheDialledAddress(t *testing.T) {
	t.Parallel()
	_, f := setup(t, behindBalancer, func(cfg *proxy.Config) {
		cfg.Settings.Policy.Rules, cfg.Settings.Advertise = rules(t, "az2@10.2.0.0/16<>az3@fd00::/8"), "{zone}.test"
	})
	for source, want := range map[string]string{"10.2.0.9": "az2.test:19000", "fd00::9": "az3.test:19000", "10.9.0.9": "192.0.2.1:19000"} {
		for _, version := range []byte{1, 2} {
			c := f.bootstrap()
			request, sent := c.frame(metadata())
			c.write(proxyHeader(t, version, netip.MustParseAddr(source)), request)
			b := c.receive(sent).(*kmsg.MetadataResponse).Brokers[0]
			equal(t, fmt.Sprint(source, " in v", version), fmt.Sprint(b.Host, ":", b.Port), want)
		}
	}
}

func TestLargeWriteSentWithTheProxyHeaderIsIntact(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, behindBalancer)
	f.broker(0).write(proxyHeader(t, 2, netip.MustParseAddr("10.0.0.1")), requestFrame(1, "app", produce(0, noise(1, 1<<20))))
	wantWrites(t, brokers, [][]byte{noise(1, 1<<20)})
}

func TestProxyHeaderComesBeforeTLS(t *testing.T) {
	t.Parallel()
	server, trusting := certificates(t)
	_, f := setup(t, behindBalancer, func(cfg *proxy.Config) { cfg.ClientTLS, cfg.Settings.Advertise = server, "" })
	c := f.bootstrap()
	c.write(proxyHeader(t, 2, netip.MustParseAddr("10.0.0.1")))
	equal(t, "broker, by the name that was dialled", c.secured(trusting).brokers()[0], "localhost:19000")
}

func TestBalancersHealthChecksAreNoFailure(t *testing.T) {
	t.Parallel()
	_, f := setup(t, behindBalancer, func(cfg *proxy.Config) { cfg.AllowFrom = blocks("10.0.0.0/8") })
	for _, check := range []string{"", "PROXY UNKNOWN\r\n", "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"} {
		c := f.bootstrap()
		c.write([]byte(check))
		c.closeWrite()
		c.wantClosed()
	}
	f.awaitConnections(0)
	f.wantNoFailure()
}

func TestAllowFromJudgesTheClientBehindABalancer(t *testing.T) {
	t.Parallel()
	_, f := setup(t, behindBalancer, func(cfg *proxy.Config) { cfg.AllowFrom = blocks("10.1.0.0/16") })
	allowed, other := f.bootstrap(), f.bootstrap()
	allowed.write(proxyHeader(t, 2, netip.MustParseAddr("10.1.0.1")))
	allowed.brokers()
	other.write(proxyHeader(t, 2, netip.MustParseAddr("10.2.0.1")))
	other.wantClosed()
	f.wantFailure(ending.Forbidden, "allow-from")
}

func TestConnectionIsRefusedBeforeKafka(t *testing.T) {
	t.Parallel()
	server, _ := certificates(t)
	secure := func(cfg *proxy.Config) { cfg.ClientTLS = server }
	hello := requestFrame(1, "app", apiVersions())
	for name, test := range map[string]struct {
		option
		sent  []byte
		cause ending.Cause
		says  string
	}{
		"no PROXY header":         {behindBalancer, hello, ending.ProxyProtocol, "must start with a PROXY header"},
		"PROXY header never sent": {behindBalancer, nil, ending.HandshakeTimeout, "within 100ms"},
		"plaintext on a TLS port": {secure, hello, ending.TLS, "the client speaks plaintext"},
		"TLS hello never ended":   {secure, []byte{0x16, 3, 1}, ending.HandshakeTimeout, "within 100ms"},
		"source not allowed":      {func(cfg *proxy.Config) { cfg.AllowFrom = blocks("10.0.0.0/8") }, nil, ending.Forbidden, "allow-from"},
	} {
		t.Run(name, func(t *testing.T) {
			_, f := setup(t, test.option, func(cfg *proxy.Config) {
				if test.cause == ending.HandshakeTimeout {
					cfg.Limits.HandshakeTimeout = 100 * time.Millisecond
				}
			})
			c := f.bootstrap()
			c.write(test.sent)
			c.wantClosed()
			f.wantFailure(test.cause, test.says)
		})
	}
}

func TestBrokerTLSMismatchIsNamed(t *testing.T) {
	t.Parallel()
	server, trusting := certificates(t)
	_, stranger := certificates(t)
	misnamed := trusting.Clone()
	misnamed.ServerName = "other.test"
	// Kafka answers a TLS hello by closing, and plaintext with an alert.
	closes := func(conn net.Conn) { _, _ = conn.Read(make([]byte, 4096)) }
	alerts := func(conn net.Conn) { closes(conn); _, _ = conn.Write([]byte{0x15, 3, 3, 0, 2, 2, 0x50}) }
	handshakes := func(conn net.Conn) { _ = tls.Server(conn, server).Handshake() }
	demanding := server.Clone()
	demanding.ClientAuth = tls.RequireAnyClientCert
	demands := func(conn net.Conn) { _ = tls.Server(conn, demanding).Handshake(); _, _ = io.Copy(io.Discard, conn) }
	for name, test := range map[string]struct {
		broker func(net.Conn)
		proxy  *tls.Config
		says   string
	}{
		"plaintext broker":      {closes, trusting, "the broker seems to speak plaintext"},
		"plaintext proxy":       {alerts, nil, "the broker speaks TLS"},
		"unknown CA":            {handshakes, stranger, "unknown authority"},
		"wrong name":            {handshakes, misnamed, "not other.test"},
		"no client certificate": {demands, trusting, "if it wants a client certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, baseConfig(serveEach(t, test.broker)), func(cfg *proxy.Config) {
				if test.proxy != nil {
					cfg.BrokerTLS = func() *tls.Config { return test.proxy }
				}
			})
			c := f.bootstrap()
			c.send(apiVersions())
			c.wantClosed()
			f.wantFailure(ending.TLS, test.says)
			wantError(t, f.Ready(), test.says)
		})
	}
}

// serveEach gives the address of a server that runs serve on each connection, and closes it.
func serveEach(t testing.TB, serve func(net.Conn)) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { ln.Close() })
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return ln.Addr().String()
}

// bySNI gives a proxy on one port, and a way to dial it under a name.
func bySNI(t *testing.T) (*scripted, *fixture, func(name string) *client) {
	server, _ := certificates(t)
	brokers, f := setup(t, inZone("az2"), func(cfg *proxy.Config) {
		cfg.SNIRouting, cfg.ClientTLS, cfg.Settings.Advertise = true, server, "b{id}.{zone}.test"
	})
	return brokers, f, func(name string) *client {
		return f.bootstrap().secured(&tls.Config{ServerName: name, InsecureSkipVerify: true})
	}
}

func TestServerNameLeadsToItsBroker(t *testing.T) {
	t.Parallel()
	brokers, f, dial := bySNI(t)
	equal(t, "ports bound", len(f.bound), 1)
	_, port := splitAddress(f.Addr().String())
	equal(t, "third broker", dial("bootstrap.test").brokers()[2], fmt.Sprint("b2.az2.test:", port))
	for name, id := range map[string]int32{"b0.az2.test": 0, "B1.AZ2.TEST": 1, "b2.az1.test": 2} {
		equal(t, name, dial(name).reaches(brokers), id)
	}
	must(t, f.Reload(proxy.Settings{Advertise: "node-{id}.test"}))
	equal(t, "new name", dial("node-1.test").reaches(brokers), 1)
	equal(t, "name from before the reload", dial("b2.az2.test").reaches(brokers), 2)
}

func TestWriteUnderANameOfNoBrokerIsRefused(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]ending.Cause{
		"": ending.WrongBroker, "bootstrap.test": ending.WrongBroker,
		"b4294967296.az2.test": ending.WrongBroker, "b9.az2.test": ending.Unreachable,
	} {
		brokers, f, dial := bySNI(t)
		c := dial(name)
		c.send(produce(0, nil))
		c.wantClosed()
		f.wantFailure(cause, "broker")
		equal(t, "writes", len(brokers.seen(kmsg.Produce)), 0)
	}
}
