package upstreamauth

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

func keytabOf(t *testing.T, names ...string) string {
	t.Helper()
	keys := keytab.New()
	for _, name := range names {
		for _, kind := range []int32{etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96} {
			if err := keys.AddEntry(name, "A.TEST", testSecret, time.Now(), 1, kind); err != nil {
				t.Fatal(err)
			}
		}
	}
	content, err := keys.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func krb5Conf(kdc string) string {
	return "[libdefaults]\n default_realm = A.TEST\n udp_preference_limit = 1\n[realms]\n A.TEST = {\n  kdc = " + kdc + "\n }\n"
}

func TestKerberosFilesAreCheckedAtStart(t *testing.T) {
	conf, one, two := write(t, "", krb5Conf("127.0.0.1:1")), write(t, "", keytabOf(t, "app/host")), write(t, "", keytabOf(t, "app", "other"))
	password := Secret{Value: testSecret}
	for want, k := range map[string]Kerberos{
		"choose one with --gssapi-username":        {KeytabFile: two},
		"no key for the user app in the realm *":   {KeytabFile: one, Username: "app"},
		"the realm B.TEST: it has app/host@A.TEST": {KeytabFile: one, Realm: "B.TEST"},
		"is not in the realm B.TEST":               {KeytabFile: two, Username: "app@A.TEST", Realm: "B.TEST"},
		"is not a keytab":                          {KeytabFile: write(t, "", "\x05\x02\x00\x00\x10\x00"+testSecret)},
		"gives no KDC for the realm B.TEST":        {Username: "app@B.TEST", Password: password},
		"has no default_realm":                     {Username: "app", Password: password, ConfigFile: write(t, "", "includedir /etc/krb5.conf.d/\n")},
	} {
		if k.ConfigFile == "" {
			k.ConfigFile = conf
		}
		_, err := k.Mechanism()
		wantErrorWithoutSecret(t, err, want)
	}
	asSaved := "\uFEFF[realms]\r\n A.TEST = {\r\n  kdc = 127.0.0.1:1\r\n  v4_realm = OLD\r\n }\r\n"
	for _, k := range []Kerberos{
		{ConfigFile: conf, KeytabFile: one},
		{ConfigFile: conf, KeytabFile: two, Username: "other@A.TEST"},
		{ConfigFile: conf, Username: "app", Password: password},
		{ConfigFile: write(t, "", asSaved), KeytabFile: one},
	} {
		if _, err := k.Mechanism(); err != nil {
			t.Error(err)
		}
	}
}

// mockKDC gives each connection to serve.
func mockKDC(t *testing.T, serve func(net.Conn)) Kerberos {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			conn.Close()
		}
	}()
	return Kerberos{ConfigFile: write(t, "", krb5Conf(listener.Addr().String())), KeytabFile: write(t, "", keytabOf(t, "app")), Service: "kafka"}
}

func TestFailedKerberosLoginIsNotRepeatedUntilAFileChanges(t *testing.T) {
	var asked atomic.Int32
	k := mockKDC(t, func(net.Conn) { asked.Add(1) })
	m, err := k.Mechanism()
	if err != nil {
		t.Fatal(err)
	}
	for want, name := range []string{"app", "renamed"} {
		write(t, k.KeytabFile, keytabOf(t, name))
		for range 3 {
			_, _, err = m.Authenticate(t.Context(), "broker:9092")
			wantErrorWithoutSecret(t, err, "for the realm A.TEST answers")
		}
		if int(asked.Load()) != want+1 {
			t.Errorf("the KDC was asked %d times, want %d", asked.Load(), want+1)
		}
	}
}

func TestKerberosLoginEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m, err := mockKDC(t, func(net.Conn) { cancel(); <-t.Context().Done() }).Mechanism()
	if err != nil {
		t.Fatal(err)
	}
	// The second waits behind the first.
	for range 2 {
		if _, _, err := m.Authenticate(ctx, "broker:9092"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}
