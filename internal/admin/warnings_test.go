package admin

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/proxy"
)

func servingExpired() Options {
	leaf := &x509.Certificate{NotAfter: time.Unix(1e9, 0), DNSNames: []string{"kafka.test"}}
	return Options{Setup: check.Setup{Certificate: func() *x509.Certificate { return leaf }}}
}

func TestEachFindingIsLoggedOnceWhenItAppears(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	source, opts := &fakeProxy{}, servingExpired()
	opts.Logger, opts.Setup.Proxy.Listen = zap.New(core), "127.0.0.1:9092"
	opts.Setup.Proxy.Mappings = []proxy.Mapping{{Broker: "b1:9092", Advertise: "other:1"}}
	s, settings := newServer(t, source, opts), &source.snapshot.Settings
	var logged []check.Finding
	expect := func(want string) {
		t.Helper()
		logged = s.logFindings(s.logFindings(logged, time.Now()), time.Now())
		var got []string
		for _, entry := range logs.TakeAll() {
			got = append(got, entry.Message)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("logged %q, want %q", got, want)
		}
	}
	expect("certificate_expiry no_zone_source")
	blocks, _ := cidr.Parse("a@10.0.0.0/8")
	settings.Policy.Rules = cidr.NewTable(blocks, cidr.First)
	expect("no_zone_source")
	settings.Policy.OwnZone, source.snapshot.Brokers = "a", []proxy.BrokerStatus{{ID: 1, Address: "b1:9092"}}
	expect("")
	source.snapshot.Brokers[0].Address, settings.Advertise = "b1.internal:9092", "new.test"
	expect("certificate_names mapping_matches_no_broker")

	scrape := onThisMachine().get(s, "/metrics").Body.String()
	for _, want := range []string{"zoneproxy_certificate_expiry_timestamp_seconds 1e+09", `zoneproxy_findings{code="certificate_names",severity="error"} 1`} {
		if !strings.Contains(scrape, want) {
			t.Errorf("the scrape lacks %s", want)
		}
	}
}
