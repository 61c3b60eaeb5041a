package config

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/upstreamauth"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// checkExposure refuses to lend the proxy's identity to whoever can reach it.
func (o *options) checkExposure(p proxy.Config) error {
	sendsNoSecret := []string{upstreamauth.ScramSHA256, upstreamauth.ScramSHA512, upstreamauth.GSSAPI}
	if o.sasl.enabled && !o.upstreamTLSEnabled && !isLoopback(p.Seeds()[0]) && !slices.Contains(sendsNoSecret, o.sasl.method) {
		o.warn("the %s login crosses the network unencrypted: set --tls-enable", o.sasl.method)
	}
	way := wayIn(p)
	if way == "" {
		return nil
	}
	if p.AnswerSASL {
		return fmt.Errorf("%v accepts any login, so it is for loopback only, but the proxy %s", o.given["sasl-answer-locally"], way)
	}
	var held string
	switch {
	case o.sasl.enabled:
		held = "SASL credentials"
	case o.upstreamTLSEnabled && o.upstreamTLS.CertFile != "":
		held = "a client certificate"
	default:
		return nil
	}
	risk := fmt.Sprintf("the proxy holds %s and %s, so anyone who reaches it would use its identity at the brokers", held, way)
	switch {
	case o.listenerTLSEnabled && o.listenerTLS.ClientCAFile != "":
		return nil
	case len(p.AllowFrom) == 0:
		return fmt.Errorf("%s: listen on loopback, or check clients with --allow-from or mTLS (--proxy-listener-ca-chain-cert-file)", risk)
	case hasEveryone(p.AllowFrom):
		return fmt.Errorf("%s: --allow-from with a /0 block checks nobody, so list the clients' blocks", risk)
	case hasEveryone(p.ProxyProtocolFrom):
		return fmt.Errorf("%s: --proxy-protocol-from with a /0 block lets anyone claim an allowed source, so list the load balancers' blocks", risk)
	}
	return nil
}

// wayIn says how a client beyond loopback can reach the proxy, if one can.
func wayIn(p proxy.Config) string {
	addresses := []string{p.Listen}
	for _, m := range p.Mappings {
		addresses = append(addresses, m.Listen)
	}
	for _, address := range addresses {
		if address != "" && !isLoopback(address) {
			return "listens on " + address + ", beyond loopback"
		}
	}
	if len(p.ProxyProtocolFrom) > 0 {
		return "serves a load balancer's clients (--proxy-protocol-from)"
	}
	return ""
}

func hasEveryone(blocks []netip.Prefix) bool {
	return slices.ContainsFunc(blocks, func(block netip.Prefix) bool { return block.Bits() == 0 })
}
