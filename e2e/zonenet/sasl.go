package zonenet

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// The one user whom the brokers know.
const (
	User     = "orders"
	Password = "correct-horse"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	// With no callback handler, Kafka takes unsigned tokens.
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
)

// WithSASL adds a listener that takes User by PLAIN, SCRAM or OAUTHBEARER, for sessions of that lifetime (0 for ever).
func WithSASL(options harness.ClusterOptions, protocol string, port int, lifetime time.Duration) harness.ClusterOptions {
	name := fmt.Sprintf("sasl%d", port)
	options.Listeners = append(options.Listeners, harness.Listener{Name: fmt.Sprintf("SASL%d", port), Protocol: protocol, Port: port})
	options.Properties = options.Properties.With(harness.Properties{
		"listener.name." + name + ".sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
	})
	for mechanism, jaas := range map[string]string{
		"plain":         fmt.Sprintf("%s required user_%s=%q;", plainModule, User, Password),
		"scram-sha-256": scramModule + " required;",
		"scram-sha-512": scramModule + " required;",
		"oauthbearer":   oauthModule + ` required unsecuredLoginStringClaim_sub="broker";`,
	} {
		prefix := "listener.name." + name + "." + mechanism
		options.Properties[prefix+".sasl.jaas.config"] = jaas
		options.Properties[prefix+".connections.max.reauth.ms"] = fmt.Sprint(lifetime.Milliseconds())
	}
	credentials := fmt.Sprintf("=[name=%s,password=%s]", User, Password)
	options.FormatArgs = []string{"--add-scram", "SCRAM-SHA-256" + credentials, "--add-scram", "SCRAM-SHA-512" + credentials}
	return options
}

// JavaLogin is Kafka's own client, logging in as User.
func JavaLogin(mechanism string) Library {
	jaas := fmt.Sprintf("%s required username=%q password=%q;", scramModule, User, Password)
	var java harness.Java
	switch mechanism {
	case "PLAIN":
		jaas = fmt.Sprintf("%s required username=%q password=%q;", plainModule, User, Password)
	case "OAUTHBEARER":
		jaas = fmt.Sprintf("%s required unsecuredLoginStringClaim_sub=%q;", oauthModule, User)
		java.Plugin = "com.fasterxml.jackson.core:jackson-databind:2.21.2"
	}
	return Library{Driver: java, Properties: harness.Properties{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": mechanism, "sasl.jaas.config": jaas,
	}}
}

// KcatLogin is librdkafka, logging in by PLAIN.
func KcatLogin() Library {
	return Library{Driver: harness.Kcat{}, Properties: harness.Properties{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": User, "sasl.password": Password,
	}}
}

// FranzGoLogin is franz-go, logging in by PLAIN or SCRAM.
func FranzGoLogin(mechanism string, options ...kgo.Opt) Library {
	return Library{Driver: harness.FranzGo{Options: append([]kgo.Opt{kgo.SASL(Mechanism(mechanism, Password))}, options...)}}
}

// SaramaLogin is Sarama, logging in by PLAIN or SCRAM. With handshake version 0 it acts as its releases
// before 1.41 do: no ApiVersions, and tokens with no header.
func SaramaLogin(mechanism string, handshake int16, configure ...func(*sarama.Config)) Library {
	return Library{Driver: harness.Sarama{Configure: func(c *sarama.Config) {
		c.ApiVersionsRequest = handshake > 0
		c.Net.SASL.Enable, c.Net.SASL.Version, c.Net.SASL.Mechanism = true, handshake, sarama.SASLMechanism(mechanism)
		c.Net.SASL.User, c.Net.SASL.Password = User, Password
		c.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &saramaSCRAM{mechanism: mechanism} }
		for _, more := range configure {
			more(c)
		}
	}}}
}

// Mechanism logs in as User by PLAIN or SCRAM.
func Mechanism(name, password string) sasl.Mechanism {
	return map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: User, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: User, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: User, Pass: password}.AsSha512Mechanism(),
	}[name]
}

// saramaSCRAM lends franz-go's SCRAM to Sarama, which has none.
type saramaSCRAM struct {
	mechanism string
	session   sasl.Session
	first     []byte
	done      bool
}

func (s *saramaSCRAM) Begin(_, password, _ string) (err error) {
	s.session, s.first, err = Mechanism(s.mechanism, password).Authenticate(context.Background(), "")
	return err
}

func (s *saramaSCRAM) Step(challenge string) (string, error) {
	if challenge == "" {
		return string(s.first), nil
	}
	done, response, err := s.session.Challenge([]byte(challenge))
	s.done = done
	return string(response), err
}

func (s *saramaSCRAM) Done() bool { return s.done }
