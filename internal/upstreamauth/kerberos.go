package upstreamauth

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"
)

// refusalLasts keeps clients that reconnect from flooding the KDC with a login that it has refused.
const refusalLasts = 5 * time.Second

// Kerberos is a principal with its keytab or password, and the brokers' service.
type Kerberos struct {
	// Username may end in @REALM. If it is empty, the keytab must have one principal.
	Username, Realm        string
	ConfigFile, KeytabFile string
	// Password is used if there is no KeytabFile.
	Password Secret
	NoFAST   bool

	Service string
	// Hosts maps a dialled host to the one in its service principal.
	Hosts map[string]string
}

// Mechanism returns GSSAPI, once the files prove usable. It asks the KDC nothing.
func (k Kerberos) Mechanism() (sasl.Mechanism, error) {
	m := &gssapi{Kerberos: k, turn: make(chan struct{}, 1)}
	if err := m.load(); err != nil {
		return nil, err
	}
	return m, nil
}

// gssapi shares one set of tickets among all connections.
type gssapi struct {
	Kerberos
	// turn is held to use the fields below, since the client's logins are not safe for concurrent use.
	turn      chan struct{}
	loaded    kerberosFiles
	client    *client.Client
	refusal   error
	refusedAt time.Time
}

func (*gssapi) Name() string { return GSSAPI }

// Authenticate implements sasl.Mechanism. The client takes no context, so one that ends leaves it to finish alone.
func (m *gssapi) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	var (
		session sasl.Session
		token   []byte
		done    = make(chan error, 1)
	)
	select {
	case m.turn <- struct{}{}:
		go func() {
			defer func() { <-m.turn }()
			var err error
			session, token, err = m.begin(ctx, address)
			done <- err
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return session, token, err
	case <-ctx.Done():
		return nil, nil, fmt.Errorf("the KDC has not answered: %w", ctx.Err())
	}
}

func (m *gssapi) begin(ctx context.Context, address string) (sasl.Session, []byte, error) {
	if err := m.load(); err != nil {
		return nil, nil, err
	}
	if m.refusal != nil && time.Since(m.refusedAt) < refusalLasts {
		return nil, nil, m.refusal
	}
	host, _, _ := net.SplitHostPort(address)
	host = cmp.Or(m.Hosts[host], strings.ToLower(host))
	if err := m.client.AffirmLogin(); err != nil {
		m.refusal, m.refusedAt = m.explain(err, host), time.Now()
		return nil, nil, m.refusal
	}
	session, token, err := kerberos.Auth{Client: m.client, Service: m.Service}.AsMechanism().Authenticate(ctx, host)
	if err != nil {
		return nil, nil, m.explain(err, host)
	}
	return session, token, nil
}

// load starts anew if a file has changed.
func (m *gssapi) load() error {
	files, err := m.read()
	if err != nil || m.client != nil && files == m.loaded {
		return err
	}
	fresh, err := m.newClient(files)
	if err != nil {
		return err
	}
	if m.client != nil {
		m.client.Destroy()
	}
	m.loaded, m.client, m.refusal = files, fresh, nil
	return nil
}

// explain puts the cause first. The library keeps only the text of a KDC's error.
func (m *gssapi) explain(err error, host string) error {
	realm := m.client.Credentials.Realm()
	principal := m.client.Credentials.UserName() + "@" + realm
	wrongKey := "the password of " + principal + " is wrong"
	if m.KeytabFile != "" {
		wrongKey = fmt.Sprintf("the keytab %s does not have the current key of %s", m.KeytabFile, principal)
	}
	wrongClock := "the clock here is too far from the KDC's: it reads " + time.Now().UTC().Format(time.RFC3339)
	unknown := fmt.Sprintf("the KDC does not know %s: check the name and the realm", principal)
	for _, known := range []struct{ sign, cause string }{
		{"KRB_AP_ERR_SKEW", wrongClock},
		{"clock skew", wrongClock},
		{"FAST negotiation", "the KDC does not negotiate FAST: set --gssapi-disable-pa-fx-fast"},
		{"KDC_ERR_PREAUTH_FAILED", wrongKey},
		{"matching key not found", wrongKey},
		{"password/keytab incorrect", wrongKey},
		{"KDC_ERR_C_PRINCIPAL_UNKNOWN", unknown},
		{"client referrals", unknown},
		{"KDC_ERR_S_PRINCIPAL_UNKNOWN", fmt.Sprintf("the KDC does not know the service %s/%s: check --gssapi-servicename, "+
			"or give the host in the broker's principal with --gssapi-spn-host-mapping", m.Service, host)},
		{"Networking_Error", fmt.Sprintf("no KDC that %s gives for the realm %s answers", m.ConfigFile, realm)},
	} {
		if strings.Contains(err.Error(), known.sign) {
			return fmt.Errorf("%s (%w)", known.cause, err)
		}
	}
	return fmt.Errorf("as %s: %w", principal, err)
}
