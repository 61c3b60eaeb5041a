// Package target runs the proxies under test as black boxes, and reads from the
// kernel what they spend. They listen and dial only on the addresses given.
package target

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Setup is what a proxy is started in front of.
type Setup struct {
	// Brokers are the brokers' advertised addresses. Their node ids are consecutive.
	Brokers []string
	// Zone is the zone of clients on loopback.
	Zone string
	// Blocks counts the CIDR blocks that come before the one for loopback.
	Blocks int
	// Overrides counts those for other clients than the benchmark's.
	Overrides int
	AutoMQ    bool
	// Flags are further ones for zoneproxy.
	Flags []string
	// TLS, if set, is used on both legs.
	TLS *Certificate
	// CPU is the core that the proxy is pinned to.
	CPU int
	// Dir takes configuration files.
	Dir string
}

// Target is one way from the client to the brokers.
type Target struct {
	Name string
	// Steers is set for zoneproxy, which must be seen to hint.
	Steers bool
	// Opaque is set if clients are shown the brokers' own addresses.
	Opaque bool
	// PlainOnly is set if there is no way to ask for TLS.
	PlainOnly bool

	// ownBootstrap is set if clients do not bootstrap at a broker's port.
	ownBootstrap bool
	command      func(Setup, ports) ([]string, error)
}

// IsProxy is false for Direct.
func (t Target) IsProxy() bool { return t.command != nil }

// Direct has no proxy.
func Direct(name string) Target { return Target{Name: name, Opaque: true} }

// Zoneproxy runs with its defaults, and finds the client's zone by address.
func Zoneproxy(name, binary string) Target {
	command := func(s Setup, p ports) ([]string, error) {
		rules := filepath.Join(s.Dir, "rules")
		argv := []string{
			binary, "server", "--upstream", strings.Join(s.Brokers, ","), "--cidr-blocks-file", rules,
			"--listen", p.bootstrap(), "--broker-ports", p.brokerRange(), "--http-listen-address", p.http(),
		}
		if s.AutoMQ {
			argv = append(argv, "--backend", "automq")
		}
		if s.Overrides > 0 {
			config := filepath.Join(s.Dir, "overrides.yaml")
			if err := os.WriteFile(config, overrides(s.Overrides), 0o600); err != nil {
				return nil, err
			}
			argv = append(argv, "--config", config)
		}
		return slices.Concat(argv, s.Flags, tlsFlags(s.TLS)), os.WriteFile(rules, zoneRules(s), 0o600)
	}
	return Target{Name: name, Steers: true, ownBootstrap: true, command: command}
}

// zoneRules takes its filler from reserved addresses, which no host has.
func zoneRules(s Setup) []byte {
	var rules []byte
	for i := range s.Blocks {
		rules = fmt.Appendf(rules, "elsewhere-%d@240.%d.%d.0/24\n", i%3, i/256, i%256)
	}
	return fmt.Appendf(rules, "%s@127.0.0.0/8\n", s.Zone)
}

func overrides(count int) []byte {
	config := []byte("override:\n")
	for i := range count {
		condition := []string{"client-id=service-%d", "client-id=team-%d-*", "client-id=*-job-%d", "source=2001:db8:%x::/48"}[i%4]
		config = fmt.Appendf(config, "  - %s,mode=observe\n", fmt.Sprintf(condition, i))
	}
	return config
}

// tlsFlags have the same names in zoneproxy and kafka-proxy.
func tlsFlags(c *Certificate) []string {
	if c == nil {
		return nil
	}
	return []string{
		"--proxy-listener-tls-enable", "--proxy-listener-cert-file", c.CertFile, "--proxy-listener-key-file", c.keyFile(),
		"--tls-enable", "--tls-ca-chain-cert-file", c.CertFile,
	}
}

// KafkaProxy is grepplabs/kafka-proxy with its defaults.
func KafkaProxy(name, binary string, flags ...string) Target {
	command := func(s Setup, p ports) ([]string, error) {
		// Its listeners default to all interfaces.
		argv := []string{binary, "server", "--default-listener-ip", loopback, "--dynamic-listeners-disable", "--http-listen-address", p.http()}
		for i, broker := range s.Brokers {
			argv = append(argv, "--bootstrap-server-mapping", broker+","+p.broker(i))
		}
		return append(append(argv, tlsFlags(s.TLS)...), flags...), nil
	}
	return Target{Name: name, command: command}
}

// TunedKafkaProxy has large buffers, and gives up acks=0 to skip a parse.
func TunedKafkaProxy(name, binary string) Target {
	return KafkaProxy(name, binary,
		"--proxy-request-buffer-size", "262144", "--proxy-response-buffer-size", "262144", "--producer-acks-0-disabled")
}

// Peer is any other Kafka proxy. Its command line holds {upstream}, {listen},
// and as it needs them {broker-ports} and {http}.
func Peer(name, commandLine string) Target {
	command := func(s Setup, p ports) ([]string, error) {
		return strings.Fields(strings.NewReplacer(
			"{upstream}", s.Brokers[0], "{listen}", p.bootstrap(), "{broker-ports}", p.brokerRange(), "{http}", p.http(),
		).Replace(commandLine)), nil
	}
	return Target{Name: name, PlainOnly: true, ownBootstrap: true, command: command}
}

// The cipher is the one that Go picks, so that all targets do the same work.
const haproxyConfig = `global
  nbthread 1
  maxconn 6000
  tune.pipesize 1048576
  tune.bufsize %d
  ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
  ssl-default-server-ciphersuites TLS_AES_128_GCM_SHA256
defaults
  mode tcp
  option splice-request
  option splice-response
  timeout connect 5s
  timeout client 10m
  timeout server 10m
`

// HAProxy relays TCP with splice, or terminates TLS on both legs.
func HAProxy(name, binary string) Target {
	command := func(s Setup, p ports) ([]string, error) {
		bufferBytes, bindTLS, serverTLS := 16<<10, "", ""
		if s.TLS != nil {
			// TLS cannot be spliced, so it gets tuned kafka-proxy's buffers.
			bufferBytes = 256 << 10
			bindTLS, serverTLS = " ssl crt "+s.TLS.CertFile, " ssl verify required ca-file "+s.TLS.CertFile
		}
		config := fmt.Appendf(nil, haproxyConfig, bufferBytes)
		for i, broker := range s.Brokers {
			config = fmt.Appendf(config, "listen broker%d\n  bind %s%s\n  server broker %s%s\n", i, p.broker(i), bindTLS, broker, serverTLS)
		}
		file := filepath.Join(s.Dir, "haproxy.cfg")
		return []string{binary, "-db", "-f", file}, os.WriteFile(file, config, 0o600)
	}
	return Target{Name: name, Opaque: true, command: command}
}
