package security

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// logSessions has the brokers log each renewed and each lapsed session.
const logSessions = "JAVA_TOOL_OPTIONS=-Dorg.slf4j.simpleLogger.log.kafka.network.Processor=debug" +
	" -Dorg.slf4j.simpleLogger.log.org.apache.kafka.common.network.Selector=debug"

// sessions is what the brokers say of the logins from one machine.
type sessions struct{ renewed, refused, lapsed int }

func (s site) sessionsFrom(m *zonenet.Machine) (counts sessions) {
	from := regexp.MustCompile(`\b` + regexp.QuoteMeta(m.Address) + `\b`)
	for _, b := range s.cluster.Brokers {
		for line := range strings.Lines(b.Log()) {
			switch {
			case !from.MatchString(line):
			case strings.Contains(line, "Successfully re-authenticated"):
				counts.renewed++
			case strings.Contains(line, "Failed re-authentication"):
				counts.refused++
			case strings.Contains(line, "Disconnecting expired channel"):
				counts.lapsed++
			}
		}
	}
	return counts
}

// requireSessionsHold asks the brokers, because a client would get over a lapsed session by reconnecting.
func (s site) requireSessionsHold(t *testing.T, options harness.ProxyOptions, library zonenet.Library) {
	t.Helper()
	if lapsed := s.requireRenewals(t, options, library); lapsed > 0 {
		t.Errorf("%d sessions lapsed", lapsed)
	}
}

// requireRenewals runs a load through a sidecar for many lifetimes.
func (s site) requireRenewals(t *testing.T, options harness.ProxyOptions, library zonenet.Library) (lapsed int) {
	t.Helper()
	const lifetimes = 6
	m := s.Zones[0].NewMachine(t)
	options.Host = "127.0.0.1"
	load := m.StartLoad(t, m.StartProxy(t, options).Bootstrap(), s.newTopic(t), library)
	before := s.sessionsFrom(m)
	time.Sleep(lifetimes * lifetime)
	load.AwaitProgress(t)
	after := s.sessionsFrom(m)
	t.Logf("sessions: %d renewed, %d refused, %d lapsed", after.renewed-before.renewed, after.refused, after.lapsed-before.lapsed)
	if after.renewed < before.renewed+lifetimes || after.refused > 0 {
		t.Error("want a renewal in each lifetime, and none refused")
	}
	load.Verify(t)
	return after.lapsed - before.lapsed
}

// testSessionsExpire shows that the brokers do cut off a client that cannot log in again, and say so.
func (s site) testSessionsExpire(t *testing.T) {
	m, library, topic := s.Zones[0].NewMachine(t), zonenet.SaramaLogin("PLAIN", 0), s.newTopic(t)
	feed := s.cluster.Feed(t, topic)
	reader := harness.Consume(t, library, library.Client(m, m.StartProxy(t, s.options(briefSASLPort)).Bootstrap(), topic))
	harness.Eventually(t, harness.Patience, "a session lapses", func() error {
		if counts := s.sessionsFrom(m); counts.lapsed == 0 {
			return fmt.Errorf("sessions: %+v", counts)
		}
		return nil
	})
	zonenet.VerifyEach(t, feed, reader)
}

func (s site) testPassedThrough(t *testing.T) {
	// Java renews only 100 to 300 ms before the end. On a busy machine its sessions lapse with no proxy too.
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"} {
		parallel(t, "java "+mechanism, func(t *testing.T) { s.requireRenewals(t, s.options(briefSASLPort), zonenet.JavaLogin(mechanism)) })
	}
	for name, library := range map[string]zonenet.Library{
		"franz-go PLAIN": zonenet.FranzGoLogin("PLAIN"),
		"franz-go SCRAM": zonenet.FranzGoLogin("SCRAM-SHA-256"),
		"sarama SCRAM":   zonenet.SaramaLogin("SCRAM-SHA-256", 1),
	} {
		t.Run(name, func(t *testing.T) { s.requireSessionsHold(t, s.options(briefSASLPort), library) })
	}
}

// testWithoutRenewal has the clients that cannot log in again, on sessions that last.
func (s site) testWithoutRenewal(t *testing.T) {
	oldKcat := zonenet.KcatLogin()
	oldKcat.Driver = harness.Kcat{SystemLibrary: true}
	for name, library := range map[string]zonenet.Library{
		"sarama handshake v0 PLAIN": zonenet.SaramaLogin("PLAIN", 0),
		"sarama handshake v0 SCRAM": zonenet.SaramaLogin("SCRAM-SHA-512", 0),
		"kcat":                      oldKcat,
	} {
		parallel(t, name, func(t *testing.T) {
			s.roundTrip(t, s.Zones[0].StartProxy(t, s.options(saslPort)).Bootstrap(), library)
		})
	}
}

// holding is a proxy that logs in for its clients.
func (s site) holding(t *testing.T, upstreamPort int, method, password string, flags ...string) harness.ProxyOptions {
	options := s.options(upstreamPort, append(flags, "--sasl-enable", "--sasl-method", method)...)
	if method == "OAUTHBEARER" {
		encode := func(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }
		claims := fmt.Sprintf(`{"sub":%q,"exp":%d}`, zonenet.User, time.Now().Add(time.Hour).Unix())
		token := encode(`{"alg":"none"}`) + "." + encode(claims) + ".\n"
		options.Flags = append(options.Flags, "--sasl-oauth-token-file", harness.WriteFile(t, filepath.Join(t.TempDir(), "token"), token))
	} else {
		options.Env = []string{"ZONEPROXY_SASL_USERNAME=" + zonenet.User, "ZONEPROXY_SASL_PASSWORD=" + password}
	}
	return options
}

func (s site) testHeld(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		driver zonenet.Driver
		port   int
	}{
		"PLAIN":          {"PLAIN", harness.FranzGo{}, briefSASLPort},
		"SCRAM-SHA-256":  {"SCRAM-SHA-256", harness.Java{}, briefSASLPort},
		"SCRAM-SHA-512":  {"SCRAM-SHA-512", harness.Sarama{}, briefSASLPort},
		"OAUTHBEARER":    {"OAUTHBEARER", harness.FranzGo{}, briefSASLPort},
		"SCRAM over TLS": {"SCRAM-SHA-512", harness.FranzGo{}, briefSASLTLSPort},
	} {
		parallel(t, name, func(t *testing.T) {
			var flags []string
			if c.port == briefSASLTLSPort {
				flags = s.brokerCA.trustFlags()
			}
			s.requireSessionsHold(t, s.holding(t, c.port, c.method, zonenet.Password, flags...), zonenet.Library{Driver: c.driver})
		})
	}
}

// testAnsweredLocally has clients log in to a sidecar with another mechanism than the one that it uses.
func (s site) testAnsweredLocally(t *testing.T) {
	options := s.holding(t, briefSASLPort, "SCRAM-SHA-256", zonenet.Password, "--sasl-answer-locally")
	for name, library := range map[string]zonenet.Library{
		"java OAUTHBEARER":    zonenet.JavaLogin("OAUTHBEARER"),
		"franz-go":            zonenet.FranzGoLogin("PLAIN"),
		"sarama handshake v0": zonenet.SaramaLogin("PLAIN", 0),
	} {
		parallel(t, name, func(t *testing.T) { s.requireSessionsHold(t, options, library) })
	}
	parallel(t, "kcat", func(t *testing.T) {
		sidecar := options
		sidecar.Host = harness.NewHost(t)
		s.roundTrip(t, s.Zones[0].StartProxy(t, sidecar).Bootstrap(), zonenet.KcatLogin())
	})
}

func (s site) testSASLRefusals(t *testing.T) {
	const wrongPassword = "tr0ub4dor"
	z := s.Zones[0]
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256"} {
		wrong := kgo.SASL(zonenet.Mechanism(mechanism, wrongPassword))
		// On a broker's port of a cold proxy, the last reply of a login is held back.
		for _, port := range []string{"9092", "19002"} {
			parallel(t, "client's "+mechanism+" password on port "+port, func(t *testing.T) {
				proxy := z.StartProxy(t, s.options(saslPort))
				if _, err := s.metadata(t, z.Client(proxy.Host+":"+port, ""), wrong); !errors.Is(err, kerr.SaslAuthenticationFailed) {
					t.Errorf("got %v, want the broker's own refusal", err)
				}
			})
		}
		parallel(t, "proxy's "+mechanism+" password", func(t *testing.T) {
			proxy := s.startAnyway(t, s.holding(t, saslPort, mechanism, wrongPassword, "--allow-from", z.Block(), "--log-level", "debug", "--http-expose-status"))
			if _, err := s.metadata(t, z.Client(proxy.Bootstrap(), "")); err == nil {
				t.Error("the client was served")
			}
			zonenet.AwaitLog(t, proxy.Process, "refused the "+mechanism+" login")
			ready, err := proxy.Get(t.Context(), "/ready")
			if err == nil {
				t.Error("the proxy is ready")
			}
			status, err := proxy.Get(t.Context(), "/api/status")
			harness.Must(t, "reading the status", err)
			if shown := proxy.Log() + ready + status; strings.Contains(shown, wrongPassword) {
				t.Errorf("the password is shown:\n%s", shown)
			}
		})
	}
	parallel(t, "client without a login", func(t *testing.T) {
		proxy := z.StartProxy(t, s.options(saslPort))
		_, err := s.metadata(t, z.Client(proxy.Bootstrap(), ""), kgo.SASL(zonenet.Mechanism("PLAIN", zonenet.Password)))
		harness.Must(t, "a client with a login", err)
		if _, err := s.metadata(t, z.Client(proxy.Bootstrap(), "")); err == nil {
			t.Error("a client with no login was served after it")
		}
	})
	holdingForZone := func(t *testing.T) *harness.Proxy {
		return z.StartProxy(t, s.holding(t, saslPort, "PLAIN", zonenet.Password, "--allow-from", z.Block()))
	}
	parallel(t, "client outside allow-from", func(t *testing.T) {
		proxy := holdingForZone(t)
		_, err := s.metadata(t, z.Client(proxy.Bootstrap(), ""))
		harness.Must(t, "a client inside allow-from", err)
		if _, err := s.metadata(t, s.Zones[1].Client(proxy.Bootstrap(), "")); err == nil {
			t.Error("a client outside allow-from was served")
		}
	})
	parallel(t, "client with a login that is not wanted", func(t *testing.T) {
		proxy := holdingForZone(t)
		if _, err := s.metadata(t, z.Client(proxy.Bootstrap(), ""), kgo.SASL(zonenet.Mechanism("PLAIN", zonenet.Password))); err == nil {
			t.Error("the client was served")
		}
		zonenet.AwaitLog(t, proxy.Process, "the client sent SASL, but the proxy logs in for it")
	})
}
