package security

import (
	"slices"
	"testing"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// testRouted has a library that takes no hints read locally under each kind of TLS and login.
func (s site) testRouted(t *testing.T) {
	z, topic := s.Zones[0], s.newTopic(t)
	feed := s.cluster.FeedWith(t, topic, zonenet.Evenly())
	old, trust := harness.Sarama{Version: sarama.V2_1_0_0}, s.brokerCA.trustFlags()
	secure := zonenet.Library{Driver: old, Dial: overTLS(z, s.proxyCA.goTrust(t, s.proxyCA.issue(t, "application")))}
	sidecar := func(options harness.ProxyOptions) string {
		options.Host = harness.NewHost(t)
		return z.StartProxy(t, options).Bootstrap()
	}
	var readers []*harness.Reader
	for _, c := range []struct {
		library   zonenet.Library
		bootstrap string
	}{
		{secure, s.startSNIGateway(t, z, newDomain(), s.options(mutualTLSPort, s.mutualFlags(t)...))},
		{secure, s.startSNIGateway(t, z, newDomain(), s.options(plainPort))},
		{zonenet.Library{Driver: old}, z.StartProxy(t, s.options(tlsPort, trust...)).Bootstrap()},
		{zonenet.Library{Driver: old}, sidecar(s.holding(t, briefSASLTLSPort, "SCRAM-SHA-512", zonenet.Password, trust...))},
		{zonenet.FranzGoLogin("PLAIN"), z.StartProxy(t, s.options(briefSASLTLSPort, slices.Concat(trust, []string{"--override", "via=route"})...)).Bootstrap()},
	} {
		readers = append(readers, harness.Consume(t, c.library, c.library.Client(z.Machine, c.bootstrap, topic)))
	}
	s.RequireLocal(t, readers...)
	zonenet.VerifyEach(t, feed, readers...)
}
