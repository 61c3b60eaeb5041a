// Package config turns flags, ZONEPROXY_* variables and a YAML file into what
// the proxy runs with, and follows the files while it runs.
//
//	flags := config.ServerFlags(cmd) // before cobra parses
//	cfg, err := flags.Load(ctx)      // in RunE
//	server, err := proxy.New(cfg.Proxy)
package config

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Config is a checked set of settings, with its files loaded.
type Config struct {
	// Proxy lacks only its Logger, and Admin its Logger and Version.
	Proxy proxy.Config
	Admin admin.Options
	// HTTPAddress and DebugAddress are empty if turned off.
	HTTPAddress, DebugAddress   string
	ShutdownDelay, DrainTimeout time.Duration
	// AWSIdentity is the proxy's ARN, if it was to be looked up.
	AWSIdentity string
	// Warnings name settings that work, but hardly as they were meant to.
	Warnings []string

	certificate func() *x509.Certificate

	log   logOptions
	level zap.AtomicLevel
	tls   []tlsLeg
	flags *Flags
	// running is what the proxy was last given, and seen is how its files
	// looked just before they were read.
	running  *options
	hasRules bool
	seen     stamps
}

// Load reads all layers and the files that they name. It binds nothing.
func (f *Flags) Load(ctx context.Context) (*Config, error) {
	c := &Config{flags: f, seen: stamp(f.configPath())}
	o, err := f.options()
	if err != nil {
		return nil, err
	}
	c.seen.add(o.watchedFiles()...)
	if err := o.checkNeeds(); err != nil {
		return nil, err
	}
	if c.Proxy, err = o.proxyConfig(); err != nil {
		return nil, err
	}
	if c.Proxy.Settings, err = f.serverSettings(o); err != nil {
		return nil, err
	}
	if err := errors.Join(o.checkExposure(c.Proxy), o.admin.Validate(), c.openSecurity(ctx, o)); err != nil {
		return nil, err
	}
	if err := c.Proxy.Validate(); err != nil {
		return nil, err
	}
	if !o.noHTTP {
		c.HTTPAddress = o.httpAddress
	}
	if o.debug {
		c.DebugAddress = o.debugAddress
	}
	c.Admin, c.ShutdownDelay, c.DrainTimeout, c.Warnings = o.admin, o.shutdownDelay, o.drainTimeout, o.warnings
	c.Admin.Setup = check.Setup{Proxy: c.Proxy, HTTPListen: c.HTTPAddress, Certificate: c.certificate, Warnings: c.Warnings}
	c.log, c.level = o.log, zap.NewAtomicLevelAt(o.log.level)
	c.running, c.hasRules = o, hasRules(c.Proxy.Settings)
	return c, nil
}

// Zones is the part of the settings that decides a client's zone.
type Zones struct {
	Policy   routing.Policy
	Backend  routing.Backend
	Warnings []string
}

// Zones reads the zone settings alone, and infers nothing from this host.
func (f *Flags) Zones() (Zones, error) {
	o, err := f.options()
	if err != nil {
		return Zones{}, err
	}
	backend, backendErr := o.backend()
	settings, err := o.reloadable(nil)
	return Zones{settings.Policy, backend, o.warnings}, cmp.Or(backendErr, err)
}

func (f *Flags) options() (*options, error) {
	o, err := f.gather()
	if err != nil {
		return nil, err
	}
	return o, o.parse()
}

func (f *Flags) serverSettings(o *options) (proxy.Settings, error) {
	addrs, err := f.hostAddrs()
	if err != nil && !o.has("zone") {
		o.warn("the proxy's own zone cannot be inferred (%v): set --zone", err)
	}
	return o.reloadable(addrs)
}

func (o *options) proxyConfig() (p proxy.Config, err error) {
	p = o.proxy
	if p.Mappings, err = distinctMappings(p.Mappings); err != nil {
		return p, err
	}
	if len(p.Seeds()) == 0 {
		return p, errors.New("no broker to connect to: set --upstream HOST:PORT, or --config")
	}
	if p.Backend, err = o.backend(); err != nil {
		return p, err
	}
	if o.has("leaderless-topics") && !p.Backend.Leaderless {
		return p, fmt.Errorf("%v does nothing without --backend leaderless: set that too, or remove this", o.given["leaderless-topics"])
	}
	if o.noBrokerPorts {
		p.BrokerPorts = proxy.PortRange{}
	}
	if len(p.Upstream) == 0 && !o.has("listen") {
		// As with kafka-proxy, clients bootstrap from the mappings, and port 9092 may be in use.
		p.Listen = ""
	}
	p.LeaderlessTopics = routing.NewPatterns(o.leaderlessTopics...)
	p.KeylessTopics, p.KeylessClients = routing.NewPatterns(o.keylessTopics...), routing.NewPatterns(o.keylessIDs...)
	return p, nil
}

func (c *Config) openSecurity(ctx context.Context, o *options) error {
	var faults []error
	if o.listenerTLSEnabled {
		faults = append(faults, c.openListenerTLS(o))
	}
	if o.upstreamTLSEnabled {
		faults = append(faults, c.openUpstreamTLS(o))
	}
	if o.sasl.enabled {
		faults = append(faults, c.openSASL(ctx, o))
	}
	return errors.Join(faults...)
}
