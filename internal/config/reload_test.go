package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/testcert"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// watcher runs a Reloader on synctest's clock, in place of a proxy.
type watcher struct {
	t       *testing.T
	cfg     *Config
	hangups chan os.Signal

	mu       sync.Mutex
	applied  []proxy.Settings
	outcomes []error
	log      strings.Builder
}

func (w *watcher) Write(line []byte) (int, error) {
	defer w.lock()()
	return w.log.Write(line)
}

func (w *watcher) lock() (unlock func()) {
	w.mu.Lock()
	return w.mu.Unlock
}

func watch(t *testing.T, args string, test func(*watcher)) {
	synctest.Test(t, func(t *testing.T) {
		w := &watcher{t: t, cfg: input{args: seed + args}.mustLoad(t), hangups: make(chan os.Signal)}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go Reloader{
			Config: w.cfg, Logger: w.cfg.NewLogger(w),
			Apply:  func(s proxy.Settings) error { defer w.lock()(); w.applied = append(w.applied, s); return nil },
			Record: func(err error, _ []string) { defer w.lock()(); w.outcomes = append(w.outcomes, err) },
		}.Run(ctx, w.hangups)
		test(w)
	})
}

// settle lets time pass and wants exactly one attempt, which fails with want
// unless that is empty. It returns what was applied.
func (w *watcher) settle(want string) (applied []proxy.Settings) {
	w.t.Helper()
	time.Sleep(5 * settleTime)
	defer w.lock()()
	if err := errors.Join(w.outcomes...); len(w.outcomes) != 1 || (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		w.t.Fatalf("got attempts %v, want one with %q", w.outcomes, want)
	}
	applied, w.applied, w.outcomes = w.applied, nil, nil
	return applied
}

func (w *watcher) logged(want string) {
	w.t.Helper()
	defer w.lock()()
	wantWarning(w.t, []string{w.log.String()}, want)
}

func TestEditedFileIsApplied(t *testing.T) {
	dir := t.TempDir()
	path := write(t, filepath.Join(dir, "z.yaml"), "cidr-blocks: "+twoZones)
	watch(t, "--config "+path, func(w *watcher) {
		rules := write(t, filepath.Join(dir, "zones.txt"), "c@10.0.0.0/8")
		write(t, path, "cidr-blocks-file: zones.txt\nmode: observe\nadvertise: new.test\nzone-alias: x=c\noverride: zone=c\nlog-level: debug")
		s := w.settle("")[0]
		wantEqual(t, "settings", fmt.Sprint(s.Policy.Rules.Zones(), s.Policy.Mode, s.Policy.Aliases, len(s.Policy.Overrides), " ", s.Advertise, " ", w.cfg.level),
			"[c] observe map[x:c] 1 new.test debug")
		write(t, rules, "d@10.0.0.0/16")
		wantEqual(t, "zones of the newly named file", w.settle("")[0].Policy.Rules.Zones(), []string{"d"})
	})
}

func TestHangupReloadsUnchangedFiles(t *testing.T) {
	watch(t, "--zone a", func(w *watcher) {
		w.hangups <- syscall.SIGHUP
		wantEqual(t, "zone", w.settle("")[0].Policy.OwnZone, "a")
	})
}

func TestConfigMapSwapIsSeen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a symlink needs a privilege")
	}
	dir := t.TempDir()
	publish := func(rules string) {
		version := t.TempDir()
		path := write(t, filepath.Join(version, "zones"), rules)
		next := filepath.Join(dir, "..data_tmp")
		// Equal in size and time, the versions differ only in being other files.
		if err := errors.Join(os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)), os.Symlink(version, next), os.Rename(next, filepath.Join(dir, "..data"))); err != nil {
			t.Fatal(err)
		}
	}
	publish("a@10.0.0.0/8")
	if err := os.Symlink("..data/zones", filepath.Join(dir, "zones")); err != nil {
		t.Fatal(err)
	}
	watch(t, "--cidr-blocks-file "+filepath.Join(dir, "zones"), func(w *watcher) {
		publish("b@10.0.0.0/8")
		wantEqual(t, "zones", w.settle("")[0].Policy.Rules.Zones(), []string{"b"})
	})
}

func TestFileIsNotReadWhileItIsWritten(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "zones"), twoZones)
	watch(t, "--cidr-blocks-file "+path, func(w *watcher) {
		var text string
		for i := range 5 {
			text += fmt.Sprintf("z%d@10.%[1]d.0.0/16\n", i)
			write(t, path, text)
			time.Sleep(settleTime * 3 / 4)
		}
		wantEqual(t, "zones", len(w.settle("")[0].Policy.Rules.Zones()), 5)
	})
}

func TestBadFileAppliesNothingUntilItIsMended(t *testing.T) {
	const good = "mode: bypass\ncidr-blocks: " + twoZones + "\n"
	path := write(t, filepath.Join(t.TempDir(), "z.yaml"), good)
	watch(t, "--config "+path, func(w *watcher) {
		for bad, want := range map[string]string{
			"":                           "is now empty",
			"mode: bypass\n":             "no zone rules",
			good[:len(good)-2]:           "stops in the middle of a word",
			good + "zone: [\n":           "not valid YAML",
			good + "drain-timeout: 10\n": "z.yaml:3: drain-timeout",
		} {
			write(t, path, bad)
			wantEqual(t, bad, len(w.settle(want)), 0)
		}
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, "removed", len(w.settle("config: open")), 0)
		write(t, path, strings.TrimSuffix(good, "<>b@10.0.32.0/19\n"))
		wantEqual(t, "last rule dropped", w.settle("")[0].Policy.Rules.Zones(), []string{"a"})
	})
}

func TestSettingThatNeedsARestartIsLoggedAndKept(t *testing.T) {
	const rules = "\ncidr-blocks: a@10.0.0.0/8<>b@10.0.0.0/24"
	path := write(t, filepath.Join(t.TempDir(), "z.yaml"), "backend: kafka"+rules)
	watch(t, "--config "+path, func(w *watcher) {
		write(t, path, "backend: automq\nallow-from: 10.0.0.0/8"+rules)
		wantEqual(t, "blocks shadowed in the running backend's order", len(w.settle("")[0].Policy.Rules.Shadowed()), 1)
		w.logged("backend has changed, which needs a restart")
		w.logged("allow-from has changed, which needs a restart")
	})
}

func TestCertificateRotatesThoughTheRulesAreBad(t *testing.T) {
	ca := testcert.NewCA(t, "ca")
	cert, next := ca.Issue(t, "first"), ca.Issue(t, "the second")
	rules := write(t, filepath.Join(t.TempDir(), "zones"), twoZones)
	watch(t, "--proxy-listener-tls-enable --proxy-listener-cert-file "+cert.CertFile+" --proxy-listener-key-file "+cert.KeyFile+" --cidr-blocks-file "+rules, func(w *watcher) {
		write(t, rules, "broken")
		w.settle("not part of a rule")
		cert.Replace(t, next)
		w.settle("not part of a rule")
		served, _ := w.cfg.Proxy.ClientTLS.GetConfigForClient(nil)
		wantEqual(t, "certificate", served.Certificates[0].Leaf.Subject.CommonName, "the second")
	})
}

func TestFailedReloadSaysWhatWasApplied(t *testing.T) {
	const rules, fromClients, toBrokers = "settings and rules", "TLS from clients", "TLS to brokers"
	for _, c := range []struct {
		broken []string
		want   string
	}{
		{[]string{rules}, "Not applied: settings and rules. Applied: TLS from clients, TLS to brokers. "},
		{[]string{fromClients}, "Not applied: TLS from clients. Applied: settings and rules, TLS to brokers. TLS from clients: "},
		{[]string{toBrokers}, "Not applied: TLS to brokers. Applied: settings and rules, TLS from clients. TLS to brokers: "},
		{[]string{rules, fromClients}, "Not applied: settings and rules, TLS from clients. Applied: TLS to brokers. "},
		{[]string{rules, toBrokers}, "Not applied: settings and rules, TLS to brokers. Applied: TLS from clients. "},
		{[]string{fromClients, toBrokers}, "Not applied: TLS from clients, TLS to brokers. Applied: settings and rules. "},
		{[]string{rules, fromClients, toBrokers}, "Nothing was applied. "},
	} {
		t.Run(strings.Join(c.broken, "+"), func(t *testing.T) {
			ca := testcert.NewCA(t, "ca")
			served, shown := ca.Issue(t, "served"), ca.Issue(t, "shown")
			files := map[string]string{rules: write(t, filepath.Join(t.TempDir(), "zones"), twoZones), fromClients: served.CertFile, toBrokers: shown.CertFile}
			args := fmt.Sprintf("--cidr-blocks-file %s --proxy-listener-tls-enable --proxy-listener-cert-file %s --proxy-listener-key-file %s "+
				"--tls-enable --tls-client-cert-file %s --tls-client-key-file %s", files[rules], served.CertFile, served.KeyFile, shown.CertFile, shown.KeyFile)
			watch(t, args, func(w *watcher) {
				for _, part := range c.broken {
					write(t, files[part], "broken")
				}
				wantEqual(t, "settings were applied", len(w.settle(c.want)) == 1, !slices.Contains(c.broken, rules))
				w.logged(c.want)
			})
		})
	}
}
