package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/tlsfiles"
)

const refreshHelp = "Accepted for kafka-proxy's sake. The files are always watched."

func (o *options) listenerTLSSettings() []setting {
	const (
		enable   = "proxy-listener-tls-enable"
		clientCA = "proxy-listener-ca-chain-cert-file"
	)
	l := &o.listenerTLS
	return []setting{
		{name: enable, value: toggle(&o.listenerTLSEnabled), help: "Serve TLS to clients."},
		{name: "proxy-listener-cert-file", value: file(&l.CertFile), needs: enable,
			help: "The proxy's certificate chain, valid for the bootstrap name and every advertised host."},
		{name: "proxy-listener-key-file", value: file(&l.KeyFile), needs: enable,
			help: "Its private key, unless that is in the certificate's file."},
		{name: "proxy-listener-key-password", value: secret(&l.KeyPassword), needs: enable, secret: true,
			oldVariable: "PROXY_LISTENER_KEY_PASSWORD", help: "The password of an encrypted key."},
		{name: clientCA, value: file(&l.ClientCAFile), needs: enable,
			help: "Require a client certificate from one of these CAs (mTLS)."},
		{name: "proxy-listener-crl-file", value: file(&l.CRLFile), needs: clientCA,
			help: "Refuse the client certificates on these revocation lists."},
		{name: "proxy-listener-tls-required-client-subject", value: many(&l.Subjects, shapeLines, "SUBJECT", tlsfiles.ParseSubject), needs: clientCA,
			help: "Accept only these client certificates: s:/CN=[name]/O=[org], or r:/CN=[pattern]."},
		{name: "tls-same-client-cert-enable", value: toggle(&o.sameClientCert), needs: clientCA,
			help: "Accept only the client certificate in --tls-client-cert-file."},
		{name: "proxy-listener-cipher-suites", value: many(&l.CipherSuites, shapeList, "NAME,...", parseCipherSuite), needs: enable,
			help: "The TLS 1.2 cipher suites, by IANA name. Without it, Go's."},
		{name: "proxy-listener-curve-preferences", value: many(&l.Curves, shapeList, "NAME,...", parseCurve), needs: enable,
			help: "The key exchanges: X25519MLKEM768, X25519, P256, P384, P521. Without it, Go's."},
		{name: "proxy-listener-tls-refresh", value: delay(new(time.Duration)), help: refreshHelp},
	}
}

func (o *options) upstreamTLSSettings() []setting {
	const enable = "tls-enable"
	u := &o.upstreamTLS
	return []setting{
		{name: enable, value: toggle(&o.upstreamTLSEnabled), help: "Use TLS to the brokers, and verify their certificates and names."},
		{name: "tls-ca-chain-cert-file", value: file(&u.CAFile), needs: enable,
			help: "The CAs to trust instead of the system's."},
		{name: "tls-system-cert-pool", value: toggle(&u.SystemCAs), needs: enable,
			help: "Trust the system's CAs as well as that file's."},
		{name: "tls-client-cert-file", value: file(&u.CertFile), needs: enable,
			help: "The certificate chain with which the proxy identifies itself, for all its clients."},
		{name: "tls-client-key-file", value: file(&u.KeyFile), needs: "tls-client-cert-file",
			help: "Its private key, unless that is in the certificate's file."},
		{name: "tls-client-key-password", value: secret(&u.KeyPassword), needs: "tls-client-cert-file", secret: true,
			oldVariable: "TLS_CLIENT_KEY_PASSWORD", help: "The password of an encrypted key."},
		{name: "tls-insecure-skip-verify", value: toggle(&u.InsecureSkipVerify), needs: enable,
			help: "Accept any broker certificate, so that anyone on the path can read and change the traffic."},
		{name: "tls-refresh", value: delay(new(time.Duration)), help: refreshHelp},
	}
}

func parseCipherSuite(text string) (uint16, error) {
	if slices.ContainsFunc(tls.InsecureCipherSuites(), func(s *tls.CipherSuite) bool { return s.Name == text }) {
		return 0, fmt.Errorf("%s is not secure: remove it", text)
	}
	ids := map[string]uint16{}
	for _, suite := range tls.CipherSuites() {
		ids[suite.Name] = suite.ID
	}
	return lookUp(text, ids)
}

func parseCurve(text string) (tls.CurveID, error) {
	return lookUp(text, map[string]tls.CurveID{
		"X25519MLKEM768": tls.X25519MLKEM768, "X25519": tls.X25519, "P256": tls.CurveP256, "P384": tls.CurveP384, "P521": tls.CurveP521,
	})
}

func lookUp[T any](text string, known map[string]T) (T, error) {
	return choose(text, slices.Sorted(maps.Keys(known)), func(name string) (T, error) { return known[name], nil })
}

// tlsLeg is what was loaded from one leg's files.
type tlsLeg struct {
	name   string
	source *tlsfiles.Source
}

func (l tlsLeg) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", l.name, err)
}

func (c *Config) openListenerTLS(o *options) error {
	l := o.listenerTLS
	if l.CertFile == "" {
		return fmt.Errorf("%v: the proxy needs a certificate: set --proxy-listener-cert-file and --proxy-listener-key-file", o.given["proxy-listener-tls-enable"])
	}
	if o.sameClientCert {
		if l.OnlyClientFile = o.upstreamTLS.CertFile; l.OnlyClientFile == "" {
			return errors.New("tls-same-client-cert-enable needs --tls-client-cert-file")
		}
	}
	l.KeyFile = cmp.Or(l.KeyFile, l.CertFile)
	leg := tlsLeg{name: "TLS from clients"}
	var err error
	if leg.source, err = l.Open(); err != nil {
		return leg.fault(err)
	}
	c.tls, c.Proxy.ClientTLS = append(c.tls, leg), leg.source.ServerConfig()
	c.certificate = func() *x509.Certificate { return leg.source.Current().Certificates[0].Leaf }
	return nil
}

func (c *Config) openUpstreamTLS(o *options) error {
	u := o.upstreamTLS
	if u.InsecureSkipVerify {
		o.warn("%v: the brokers' certificates are not verified: trust their CA with --tls-ca-chain-cert-file instead", o.given["tls-insecure-skip-verify"])
	}
	u.KeyFile = cmp.Or(u.KeyFile, u.CertFile)
	leg := tlsLeg{name: "TLS to brokers"}
	var err error
	if leg.source, err = u.Open(); err != nil {
		return leg.fault(err)
	}
	c.tls, c.Proxy.BrokerTLS = append(c.tls, leg), leg.source.Current
	return nil
}
