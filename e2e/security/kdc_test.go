package security

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const realm = "ZONES.TEST"

// A kdc is MIT's, in the first zone.
type kdc struct {
	*harness.Process
	machine *zonenet.Machine
	// config is the krb5.conf that leads to it.
	config string
	env    []string
}

// startKDC runs it under the given command, if any.
func startKDC(t *testing.T, n *zonenet.Network, port int, under ...string) kdc {
	dir := t.TempDir()
	address := fmt.Sprintf("%s:%d", zonenet.UncountedHost, port)
	// With the usual five minutes of skew, brokers would go on taking a ticket that has expired.
	k := kdc{machine: n.Zones[0].Machine, config: harness.WriteFile(t, filepath.Join(dir, "krb5.conf"), fmt.Sprintf(`[libdefaults]
	default_realm = %[1]s
	clockskew = 3
	rdns = false
[realms]
	%[1]s = {
		kdc = %[2]s
	}
	OTHER.TEST = {
		kdc = %[2]s
	}
`, realm, address))}
	k.env = []string{"KRB5_CONFIG=" + k.config, "KRB5RCACHEDIR=" + dir, "KRB5_KDC_PROFILE=" + harness.WriteFile(t, filepath.Join(dir, "kdc.conf"), fmt.Sprintf(`[realms]
	%[1]s = {
		database_name = %[2]s/principals
		key_stash_file = %[2]s/stash
		kdc_listen = %[3]s
		kdc_tcp_listen = %[3]s
		max_renewable_life = 1d
	}
[logging]
	kdc = STDERR
`, realm, dir, address))}
	k.command("kdb5_util", "create", "-s", "-P", harness.NewName("master")).Output(t)
	k.Process = k.command(append(under, "krb5kdc", "-n")...).Start(t)
	zonenet.AwaitLog(t, k.Process, "commencing operation")
	return k
}

func (k kdc) command(args ...string) harness.Command {
	return harness.Command{Name: args[0], Args: slices.Concat(k.machine.Prefix(), args), Env: k.env}
}

func (k kdc) admin(t *testing.T, args ...string) {
	k.command(append([]string{"kadmin.local"}, args...)...).Output(t)
}

// add makes a principal, and gives its keytab.
func (k kdc) add(t *testing.T, name string, options ...string) string {
	k.admin(t, slices.Concat([]string{"addprinc", "-randkey"}, options, []string{name})...)
	return k.rekey(t, filepath.Join(t.TempDir(), "keytab"), name)
}

// rekey gives principals new keys, which it adds to the keytab.
func (k kdc) rekey(t *testing.T, keytab string, names ...string) string {
	k.admin(t, append([]string{"ktadd", "-k", keytab}, names...)...)
	return keytab
}

// ticketsIssued counts the ticket-granting tickets, new or renewed, that a principal has had.
func (k kdc) ticketsIssued(name string) (n int) {
	for line := range strings.Lines(k.Log()) {
		if strings.Contains(line, "ISSUE") && strings.Contains(line, " "+name+"@"+realm+" for krbtgt/") {
			n++
		}
	}
	return n
}
