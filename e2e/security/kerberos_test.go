package security

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const (
	// On one listener each broker has its own principal, and a session lasts two seconds. On the other they share one.
	ownPrincipalPort, sharedPrincipalPort = 9093, 9094
	sharedHost                            = "kafka.test"

	ticketLasts    = 10 * time.Second
	kerberosModule = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true"
)

type kerberosSite struct {
	site
	kdc kdc
}

func TestKerberos(t *testing.T) {
	s := kerberosSite{site: site{Network: zonenet.Start(t)}}
	s.kdc = startKDC(t, s.Network, 88)
	keytab := s.kdc.add(t, "kafka/"+sharedHost)
	for _, z := range s.Zones {
		s.kdc.admin(t, "addprinc", "-randkey", "kafka/"+z.BrokerHost())
		s.kdc.rekey(t, keytab, "kafka/"+z.BrokerHost())
	}
	jaas := func(host string) string {
		return fmt.Sprintf(`%s isInitiator=false keyTab=%q principal="kafka/%s@%s";`, kerberosModule, keytab, host, realm)
	}
	s.cluster = s.StartCluster(t, harness.ClusterOptions{
		Listeners: []harness.Listener{{Name: "OWN", Protocol: "SASL_PLAINTEXT", Port: ownPrincipalPort}, {Name: "SHARED", Protocol: "SASL_PLAINTEXT", Port: sharedPrincipalPort}},
		Properties: harness.Properties{
			"sasl.kerberos.service.name":                         "kafka",
			"listener.name.own.gssapi.sasl.jaas.config":          jaas(harness.BrokersOwnHost),
			"listener.name.own.gssapi.connections.max.reauth.ms": fmt.Sprint(lifetime.Milliseconds()),
			"listener.name.shared.gssapi.sasl.jaas.config":       jaas(sharedHost),
		},
	}, logSessions+" -Djava.security.krb5.conf="+s.kdc.config)

	t.Run("outlives its tickets", s.testOutlivesTickets)
	t.Run("a new keytab", s.testNewKeytab)
	t.Run("a password and mapped hosts", s.testPassword)
	t.Run("passed through", s.testClientsOwnTicket)
	t.Run("errors", s.testKerberosErrors)
}

func (s kerberosSite) sidecar(port int, flags ...string) harness.ProxyOptions {
	options := s.options(port, slices.Concat([]string{"--sasl-enable", "--sasl-method", "GSSAPI", "--gssapi-krb5", s.kdc.config}, flags)...)
	options.Host = "127.0.0.1"
	return options
}

func (s kerberosSite) testOutlivesTickets(t *testing.T) {
	const lives = 3
	for name, renewable := range map[string]time.Duration{"brief": 0, "renewable": 2 * ticketLasts} {
		t.Run(name, func(t *testing.T) {
			keytab := s.kdc.add(t, name, "+requires_preauth", "-maxlife", ticketLasts.String(), "-maxrenewlife", renewable.String())
			m, topic := s.Zones[0].NewMachine(t), s.newTopic(t)
			proxy, started := m.StartProxy(t, s.sidecar(ownPrincipalPort, "--gssapi-keytab", keytab)), time.Now()
			feed := s.cluster.FeedWith(t, topic, zonenet.Evenly())
			readers := []*harness.Reader{harness.Consume(t, harness.FranzGo{}, m.Client(proxy.Bootstrap(), topic))}
			time.Sleep(time.Until(started.Add(lives * ticketLasts)))
			// This one is routed, so its side connections log in too.
			readers = append(readers, harness.Consume(t, harness.Sarama{Version: sarama.V2_1_0_0}, m.Client(proxy.Bootstrap(), topic)))
			s.RequireLocal(t, readers...)
			zonenet.VerifyEach(t, feed, readers...)

			counts, tickets := s.sessionsFrom(m), s.kdc.ticketsIssued(name)
			t.Logf("%d tickets; sessions: %+v", tickets, counts)
			if tickets <= lives || counts.renewed <= tickets || counts.refused > 0 {
				t.Errorf("want over %d tickets, each of which serves several sessions, and none refused", lives)
			}
			if strings.Contains(proxy.Log(), "GSSAPI login") {
				t.Error("a login failed")
			}
		})
	}
}

func (s kerberosSite) testNewKeytab(t *testing.T) {
	keytab, m := s.kdc.add(t, "rotating", "-maxlife", ticketLasts.String()), s.Zones[0].NewMachine(t)
	proxy := m.StartProxy(t, s.sidecar(ownPrincipalPort, "--gssapi-keytab", keytab))
	load := m.StartLoad(t, proxy.Bootstrap(), s.newTopic(t), zonenet.Library{Driver: harness.FranzGo{}})
	harness.Must(t, "replacing the keytab", os.Rename(s.kdc.rekey(t, keytab+".new", "rotating"), keytab))
	time.Sleep(2 * ticketLasts)
	load.AwaitProgress(t)
	load.Verify(t)
	if strings.Contains(proxy.Log(), "GSSAPI login") {
		t.Error("a login failed")
	}
}

func (s kerberosSite) testPassword(t *testing.T) {
	s.kdc.admin(t, "addprinc", "+requires_preauth", "-pw", zonenet.Password, zonenet.User)
	options := s.sidecar(sharedPrincipalPort, "--gssapi-auth-type", "USER", "--gssapi-username", zonenet.User)
	for _, z := range s.Zones {
		options.Flags = append(options.Flags, "--gssapi-spn-host-mapping", z.BrokerHost()+"="+sharedHost)
	}
	options.Host, options.Env = harness.NewHost(t), []string{"GSSAPI_PASSWORD=" + zonenet.Password}
	s.roundTrip(t, s.Zones[0].StartProxy(t, options).Bootstrap(), zonenet.Library{Driver: harness.FranzGo{}})
}

// testClientsOwnTicket shows that one passes if the host that the client dials is in every broker's principal, and only then.
func (s kerberosSite) testClientsOwnTicket(t *testing.T) {
	z, topic := s.Zones[0], s.newTopic(t)
	java := zonenet.Library{Driver: harness.Java{}, Properties: harness.Properties{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "GSSAPI", "sasl.kerberos.service.name": "kafka",
		"sasl.jaas.config": fmt.Sprintf(`%s keyTab=%q principal="application@%s";`, kerberosModule, s.kdc.add(t, "application"), realm),
	}}
	through := func(port int) harness.Client {
		s.Point(t, sharedHost, z.StartProxy(t, s.options(port, "--advertise", sharedHost)).Host)
		client := java.Client(z.Machine, sharedHost+":9092", topic)
		client.Prefix = append(client.Prefix, "env", "JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf="+s.kdc.config)
		return client
	}
	feed := s.cluster.FeedWith(t, topic, zonenet.Evenly())
	reader := harness.Consume(t, java, through(sharedPrincipalPort))
	s.RequireLocal(t, reader)
	zonenet.VerifyEach(t, feed, reader)
	reader.Stop()

	// The brokers' keytab has the shared key too, so this is refused for its name.
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience/2)
	defer cancel()
	if err := java.Consumer(t, through(ownPrincipalPort))(ctx, func(harness.Record) { cancel() }); err == nil {
		t.Error("a ticket for the proxy's name was not refused by brokers with their own")
	}
}

func (s kerberosSite) testKerberosErrors(t *testing.T) {
	sound := s.kdc.add(t, "sound", "+requires_preauth")
	stale, staleWithoutPreauth := s.kdc.add(t, "stale", "+requires_preauth"), s.kdc.add(t, "lax")
	s.kdc.rekey(t, filepath.Join(t.TempDir(), "keytab"), "stale", "lax")
	ahead := startKDC(t, s.Network, 750, "faketime", "--exclude-monotonic", "-f", "+1h")
	byPassword := func(more ...string) []string {
		return append([]string{"--gssapi-auth-type", "USER", "--gssapi-password", "tr0ub4dor"}, more...)
	}
	for want, cases := range map[string][][]string{
		"does not have the current key of":               {{"--gssapi-keytab", stale}, {"--gssapi-keytab", staleWithoutPreauth}},
		"has no key for the user stale":                  {{"--gssapi-keytab", sound, "--gssapi-username", "stale"}},
		"in the realm OTHER.TEST: it has sound@" + realm: {{"--gssapi-keytab", sound, "--gssapi-realm", "OTHER.TEST"}},
		"gives no KDC for the realm zones.test":          {byPassword("--gssapi-username", "sound", "--gssapi-realm", "zones.test")},
		"does not know sound@OTHER.TEST":                 {byPassword("--gssapi-username", "sound@OTHER.TEST")},
		"the password of sound@" + realm + " is wrong":   {byPassword("--gssapi-username", "sound")},
		"does not know the service kafak/":               {{"--gssapi-keytab", sound, "--gssapi-servicename", "kafak"}},
		"the clock here is too far from the KDC's": {
			{"--gssapi-krb5", ahead.config, "--gssapi-keytab", ahead.add(t, "strict", "+requires_preauth")},
			{"--gssapi-krb5", ahead.config, "--gssapi-keytab", ahead.add(t, "lax")},
		},
	} {
		for _, flags := range cases {
			t.Run(want, func(t *testing.T) {
				args := slices.Concat(s.Zones[0].Prefix(), []string{harness.ProxyBinary(t), "check"}, s.sidecar(ownPrincipalPort, flags...).Flags)
				check := harness.Command{Name: "check", Args: args}.Start(t)
				err := check.Wait(harness.Patience)
				first, _, _ := strings.Cut(check.Log(), "\n")
				if t.Log(first); err == nil || !strings.Contains(first, want) || strings.Contains(check.Log(), "tr0ub4dor") {
					t.Errorf("got %v, want a failure that says %q, with no password", err, want)
				}
			})
		}
	}
	t.Run("in the server's log", func(t *testing.T) {
		options := s.sidecar(ownPrincipalPort, "--gssapi-keytab", stale)
		options.Host = harness.NewHost(t)
		proxy := s.startAnyway(t, options)
		zonenet.AwaitLog(t, proxy.Process, "does not have the current key of stale@"+realm)
		if _, err := proxy.Get(t.Context(), "/ready"); err == nil {
			t.Error("the proxy is ready")
		}
	})
}
