package config

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/testcert"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Loading dials nothing, so the brokers named in this package's tests need not exist.
const (
	seed      = "--upstream=localhost:9092 "
	twoZones  = "a@10.0.0.0/19<>b@10.0.32.0/19"
	thePasswd = "hunter2"
)

// input is all that a user gives. The file is saved as z.yaml.
type input struct {
	args      string
	variables map[string]string
	file      string
	host      []string
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (in input) load(t *testing.T) (cfg *Config, err error) {
	t.Helper()
	args := strings.Fields(in.args)
	if in.file != "" {
		args = append(args, "--config", write(t, filepath.Join(t.TempDir(), "z.yaml"), in.file))
	}
	cmd := &cobra.Command{Use: "server", SilenceErrors: true, SilenceUsage: true}
	flags := ServerFlags(cmd)
	flags.variables = in.variables
	flags.hostAddrs = func() (addrs []netip.Addr, _ error) {
		for _, addr := range in.host {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		return addrs, nil
	}
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		cfg, err = flags.Load(t.Context())
		return err
	}
	cmd.SetOut(io.Discard)
	cmd.SetArgs(append([]string{}, args...))
	return cfg, cmd.Execute()
}

func (in input) mustLoad(t *testing.T) *Config {
	t.Helper()
	cfg, err := in.load(t)
	if err != nil {
		t.Fatalf("%+v: %v", in, err)
	}
	return cfg
}

// wantRefused loads in and wants an error with want, or none if want is empty.
func (in input) wantRefused(t *testing.T, want string) {
	t.Helper()
	_, err := in.load(t)
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), thePasswd)) {
		t.Errorf("%+v:\ngot  %v\nwant %q, and no secret", in, err, want)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}

func wantWarning(t *testing.T, warnings []string, want string) {
	t.Helper()
	if !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, want) }) {
		t.Errorf("got warnings %q, want one with %q", warnings, want)
	}
}

func TestDefaultsStayOnLoopback(t *testing.T) {
	cfg := input{args: seed}.mustLoad(t)
	wantEqual(t, "addresses", []string{cfg.Proxy.Listen, cfg.Proxy.BrokerPorts.String(), cfg.HTTPAddress, cfg.DebugAddress},
		[]string{"127.0.0.1:9092", "19000-19046", "127.0.0.1:9080", ""})
	wantEqual(t, "limits", cfg.Proxy.Limits, proxy.DefaultLimits())
	wantEqual(t, "mode", cfg.Proxy.Settings.Policy.Mode, routing.Steer)
	wantEqual(t, "warnings", cfg.Warnings, nil)
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	cfg := input{
		args:      "--zone flag --upstream a:1 --upstream b:2,c:3 --cidr-blocks " + twoZones,
		variables: map[string]string{"ZONEPROXY_ZONE": "variable", "ZONEPROXY_MODE": "observe", "ZONEPROXY_SHUTDOWN_DELAY": ""},
		file:      "zone: file\nmode: bypass\nshutdown-delay: 1s\nupstream: d:4\ncidr-blocks-file: missing.txt",
	}.mustLoad(t)
	wantEqual(t, "zone", cfg.Proxy.Settings.Policy.OwnZone, "flag")
	wantEqual(t, "mode", cfg.Proxy.Settings.Policy.Mode, routing.Observe)
	wantEqual(t, "delay", cfg.ShutdownDelay, time.Second)
	wantEqual(t, "seeds", cfg.Proxy.Upstream, []string{"a:1", "b:2", "c:3"})
	wantWarning(t, cfg.Warnings, "z.yaml:2: mode has no effect, because ZONEPROXY_MODE is set")
	wantWarning(t, cfg.Warnings, "cidr-blocks-file has no effect, because --cidr-blocks is set")
}

func TestEveryFormOfASettingGivesTheSameValue(t *testing.T) {
	const want = "[a:1 [::1]:2] [a@10.0.0.0/19 b@10.0.32.0/19] map[010:a no:b] app-*/10.0.0.0/24/b//hint/here /invalid Prefix//bypass// map[a:{id}.a] 1048576 true"
	for name, in := range map[string]input{
		"flags": {args: "--upstream a:1,[::1]:2 --cidr-blocks " + twoZones + " --zone-alias 010=a --zone-alias no=b --advertise-zone 010={id}.a " +
			"--override client-id=app-*,source=10.0.0.0/24,zone=b,via=hint,local-rack=here --override mode=bypass --max-frame-bytes 1MiB --http-expose-status true"},
		"variables": {variables: map[string]string{
			"ZONEPROXY_UPSTREAM": "PLAINTEXT://a:1, [::1]:2,", "ZONEPROXY_CIDR_BLOCKS": twoZones, "ZONEPROXY_ZONE_ALIAS": "010 = a, no=b",
			"ZONEPROXY_OVERRIDE": "client-id=app-*, source=10.0.0.0/24, zone=b, via=Hint, local-rack=here; mode=Bypass\n", "ZONEPROXY_ADVERTISE_ZONE": "a={id}.a",
			"ZONEPROXY_MAX_FRAME_BYTES": "1048576\n", "ZONEPROXY_HTTP_EXPOSE_STATUS": "1",
		}},
		"YAML structures": {file: `
upstream: [a:1, "[::1]:2"]
cidr-blocks:
  a: [10.0.0.0/19]
  b: 10.0.32.0/19
zone-alias: {010: a, no: b}
advertise-zone:
  a: "{id}.a"
override:
  - {client-id: app-*, source: 10.0.0.0/24, zone: b, via: hint, local-rack: here}
  - mode: bypass
max-frame-bytes: 1.048576e+06
http-expose-status: yes
zone: ""
sasl-oauth-param:
allow-from: []
`},
		"YAML text from Windows": {file: "\ufeff" + strings.ReplaceAll(`---
upstream: a:1,[::1]:2
cidr-blocks: |
  a@10.0.0.0/19 # east
  b@10.0.32.0/19
zone-alias: [010=a, no=b]
advertise-zone: a={id}.a
override:
  - client-id=app-*,source=10.0.0.0/24,zone=b,via=hint,local-rack=here
  - mode=bypass
max-frame-bytes: 1024 KiB
http-expose-status: "True"
---
`, "\n", "\r\n")},
	} {
		cfg := in.mustLoad(t)
		policy := cfg.Proxy.Settings.Policy
		var overrides string
		for _, o := range policy.Overrides {
			overrides += fmt.Sprintf("%v/%v/%v/%v/%v/%v ", o.ClientID, o.Source, o.Zone, o.Mode, o.Via, o.LocalRack)
		}
		wantEqual(t, name, fmt.Sprintf("%v %v %v %s%v %v %v", cfg.Proxy.Upstream, policy.Rules.Blocks(), policy.Aliases, overrides,
			cfg.Proxy.Settings.AdvertiseByZone, cfg.Proxy.Limits.FrameBytes, cfg.Admin.ExposeStatus), want)
	}
}

func TestBadFileIsRefusedWithLineAndSuggestion(t *testing.T) {
	for file, want := range map[string]string{
		"zone: a\ncidr_blocks: x":                              `z.yaml:2: unknown key "cidr_blocks"; did you mean cidr-blocks?`,
		"bootstrap.servers: a:1":                               "did you mean upstream?",
		"overrides: []":                                        "did you mean override?",
		"sasl:\n  enable: true":                                "did you mean sasl-",
		"zone: a\nmode: observer":                              `z.yaml:2: mode: "observer" is not one of steer, observe, bypass; did you mean observe?`,
		"mode: steer\n\nmode: bypass":                          "z.yaml:3: mode: it is also set on line 1",
		"mode: [steer]":                                        "z.yaml:1: mode: a list or a map cannot stand here",
		"drain-timeout: 30":                                    `"30" needs a unit, such as 30s`,
		"stall-timeout: 0s":                                    "must be longer than 0",
		"max-frame-bytes: 100MB":                               "such as 1048576, 512KiB or 8MiB",
		"max-clients: 0":                                       "not a whole number from 1",
		"price-per-gb: 0,02":                                   "not a price",
		"allow-from:\n- 10.0.0.0/8\n- 10.1/16":                 `z.yaml:3: allow-from: "10.1/16" needs four octets`,
		"#\ncidr-blocks: |\n  a@10.0.0.0/19\n  b@10.0.64/19":   `z.yaml:4: cidr-blocks: zone "b", block 1: "10.0.64/19" needs four octets`,
		"cidr-blocks:\n  a: 10.0.0.0/19\n  b:":                 `z.yaml:3: cidr-blocks: zone "b" has no blocks`,
		"cidr-blocks: a@::/0\ncidr-blocks-file: f":             "are both set",
		"override:\n- mode: bypass\n  clientid: x":             `z.yaml:3: override: "clientid" is not one of client-id, local-rack, mode, source, topic, user, via, zone; did you mean client-id?`,
		"override:\n- mode: bypass\n  client-id:":              "client-id has no value",
		"override:\n- client-id: x":                            "it sets nothing",
		"override:\n- client-id: x\n  via: relay":              `z.yaml:3: override: "relay" is not a way to serve reads: use hint or route`,
		"override: topic=alerts,zone=a,mode=observe":           "with a topic it can set only mode=observe",
		"override: topic=alerts,mode=bypass":                   "with a topic it can set only mode=observe",
		"steer-above: 4kb":                                     `"4kb" is not a rate`,
		"steer-above: -1":                                      `"-1" is not a rate`,
		"override: zone=a,zone=b":                              "zone is given twice",
		"zone-alias: {a: b, b: c}":                             "a leads to b, which is an alias too",
		"zone-alias: a":                                        `"a" is not NAME=RACK`,
		"zone: a\nadvertise: {zone}.example.com":               "z.yaml:2: not valid YAML: a value that starts with {, *, @ or % needs quotes",
		"advertise: kafka.example.com:9092":                    "must be a host with no port",
		"advertise: 0.0.0.0":                                   "clients cannot dial",
		"zone-alias:\n\ta: b":                                  "z.yaml:2: not valid YAML: indent with spaces",
		"zone: a\n---\nmode: bypass":                           "z.yaml:3: a second YAML document",
		"zone=a":                                               `z.yaml:1: write one "name: value" a line`,
		"listen: 9092":                                         "such as 127.0.0.1:9092",
		"broker-ports: 19046-19000":                            "not a rising range",
		"forbidden-api-keys: DeleteTopic":                      "did you mean DeleteTopics?",
		"kafka-read-timeout: 1s":                               "z.yaml:1: kafka-read-timeout is kafka-proxy's, and not taken here: use --stall-timeout",
		"tls-ca-chain-cert-file: ca.pem":                       "z.yaml:1: tls-ca-chain-cert-file does nothing without tls-enable",
		"leaderless-topics: a":                                 "does nothing without --backend leaderless",
		"backend: automq\nclient-id-template: '{id},a={zone}'": "has its own form",
		"proxy-listener-tls-enable: true":                      "needs a certificate",
		"sasl-enable: true\nsasl-username: app":                "PLAIN needs --sasl-username with",
		"sasl-enable: true\nsasl-method: oauthbearer":          "OAUTHBEARER needs",
		"sasl-oauth-token-url: http://login.test/token":        "must be https",
		"sasl-oauth-token-url: https://a:hunter2@login.test":   "holds credentials",
		"sasl-password: *hunter2":                              "needs quotes",
		"sasl-password: !hunter2":                              "needs quotes",
		"sasl-password: &hunter2":                              "it has no value",
		"zone: a\nmode:":                                       "z.yaml:2: mode: it has no value",
		"zone: a\nmode:\u00a0bypass\nlisten: :1":               "z.yaml:2: not valid YAML: replace the no-break space",
		"zone: a\nmode:bypass\nlisten: :1":                     "z.yaml:2: not valid YAML: put a colon and a space",
		"```yaml\nzone: a\n```":                                "z.yaml:1: not valid YAML: remove the ```",
		"sasl-password: [hunter2]":                             "cannot stand here",
		"sasl-password=hunter2: x":                             `unknown key "sasl-password"`,
		"tls-enable: false\ntls-ca-chain-cert-file: ca.pem":    "",
		"sasl-method: PLAIN\ntls-system-cert-pool: false":      "",
	} {
		input{args: seed, file: file}.wantRefused(t, want)
	}
}

func TestBadCommandLineIsRefused(t *testing.T) {
	for args, want := range map[string]string{
		"":                                      "set --upstream",
		"--upstream broker":                     `--upstream: "broker" is not HOST:PORT, such as broker:9092`,
		"--upstream app:hunter2@broker:9092":    "takes no user or password",
		"--tls":                                 "did you mean --tls-enable or",
		"--upstrem a:1":                         "unknown flag --upstrem; did you mean --upstream?",
		"-upstream a:1":                         "unknown flag -upstream; did you mean --upstream?",
		"--sasl-pasword=hunter2":                "did you mean --sasl-password?",
		seed + "--sasl-password two hunter2":    "unexpected argument, not shown",
		seed + "--tls-enable false":             "--tls-enable=false",
		seed + "z.yaml":                         "name a file with --config",
		seed + "--cidr-blocks a@10.0.64/19":     `--cidr-blocks: zone "a", block 1: "10.0.64/19" needs four octets`,
		seed + "--mode off --backend automc":    "\n--backend: \"automc\" is not one of",
		seed + "--cidr-blocks-file missing.txt": "--cidr-blocks-file: open missing.txt",
	} {
		input{args: args}.wantRefused(t, want)
	}
}

func TestOnlyMisspelledVariablesAreWarnedOf(t *testing.T) {
	cfg := input{args: seed, variables: map[string]string{
		"ZONEPROXY_CIDR_BLOCK": twoZones, "ZONEPROXY_PORT": "tcp://10.0.0.1:9092", "ZONEPROXY_SERVICE_HOST": "10.0.0.1", "ZONEPROXY_A_PORT_9092_TCP": "x",
	}}.mustLoad(t)
	wantEqual(t, "warnings", cfg.Warnings, []string{"ZONEPROXY_CIDR_BLOCK is not a setting; did you mean ZONEPROXY_CIDR_BLOCKS?"})
}

func TestPathInTheFileIsRelativeToIt(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "zones.txt"), twoZones)
	path := write(t, filepath.Join(dir, "z.yaml"), "cidr-blocks-file: zones.txt")
	cfg := input{args: seed, variables: map[string]string{"ZONEPROXY_CONFIG": path}}.mustLoad(t)
	wantEqual(t, "zones", cfg.Proxy.Settings.Policy.Rules.Zones(), []string{"a", "b"})
}

func TestOwnZoneIsInferredOnlyIfTheHostsAddressesAgree(t *testing.T) {
	for _, c := range []struct{ args, host, zone, warning string }{
		{"", "127.0.0.1 172.17.0.1 10.0.33.7", "b", ""},
		{"", "127.0.0.1", "", ""},
		{"", "10.0.0.7 10.0.33.7", "", "in a and b, so the proxy has no zone"},
		{"--zone-alias a=b", "10.0.0.7 10.0.33.7", "b", ""},
		{"--zone a", "10.0.33.7", "a", "the rules put this host in b"},
	} {
		cfg := input{args: seed + c.args + " --cidr-blocks lo@127.0.0.0/8<>" + twoZones, host: strings.Fields(c.host)}.mustLoad(t)
		wantEqual(t, c.host, cfg.Proxy.Settings.Policy.OwnZone, c.zone)
		if c.warning != "" {
			wantWarning(t, cfg.Warnings, c.warning)
		} else {
			wantEqual(t, "warnings", cfg.Warnings, nil)
		}
	}
}

func TestMatchOrderFollowsTheBackend(t *testing.T) {
	for args, want := range map[string]cidr.Match{
		"": cidr.First, "--cidr-match longest": cidr.Longest, "--backend automq": cidr.Longest, "--backend automq --cidr-match first": cidr.First,
	} {
		cfg := input{args: seed + args, file: "#\ncidr-blocks:\n- first@10.0.0.0/8\n- longest@10.0.0.0/24"}.mustLoad(t)
		block, _ := cfg.Proxy.Settings.Policy.Rules.Lookup(netip.MustParseAddr("10.0.0.1"))
		wantEqual(t, args, block.Zone, want.String())
		if want == cidr.First {
			wantWarning(t, cfg.Warnings, "longest@10.0.0.0/24 (line 4) never matches: first@10.0.0.0/8 (line 3)")
		}
	}
}

func TestHeldIdentityNeedsLoopbackOrCheckedClients(t *testing.T) {
	ca := testcert.NewCA(t, "ca")
	cert := ca.Issue(t, "proxy")
	const refused = "anyone who reaches it would use its identity"
	listenerTLS := " --proxy-listener-tls-enable --proxy-listener-cert-file " + cert.CertFile + " --proxy-listener-key-file " + cert.KeyFile
	for _, identity := range []string{
		"--sasl-enable --sasl-username app --sasl-password " + thePasswd,
		"--tls-enable --tls-client-cert-file " + cert.CertFile + " --tls-client-key-file " + cert.KeyFile,
	} {
		for args, want := range map[string]string{
			"":                                    "",
			"--listen [::1]:9092":                 "",
			"--listen localhost:0":                "",
			"--listen :9092":                      refused,
			"--listen proxy.test:1":               refused,
			"--listen 0.0.0.0:9092" + listenerTLS: refused,
			"--listen 0.0.0.0:9092" + listenerTLS + " --proxy-listener-ca-chain-cert-file " + ca.CertFile:         "",
			"--listen :9092 --proxy-listener-tls-enable=false --proxy-listener-ca-chain-cert-file " + ca.CertFile: refused,
			"--bootstrap-server-mapping a:1,0.0.0.0:32400":                                                        refused,
			"--proxy-protocol-from 127.0.0.1":                                                                     refused,
			"--listen :9092 --allow-from 10.0.0.0/8":                                                              "",
			"--listen :9092 --allow-from 10.0.0.0/8,::/0":                                                         "checks nobody",
			"--listen :9092 --allow-from 10.0.0.0/8 --proxy-protocol-from 0.0.0.0/0":                              "claim an allowed source",
			"--sasl-answer-locally":                                                                               "",
			"--sasl-answer-locally --listen :9092 --allow-from 10.0.0.0/8":                                        "for loopback only",
		} {
			input{args: seed + identity + " " + args}.wantRefused(t, want)
		}
	}
	input{args: seed + "--listen :9092 --tls-enable"}.wantRefused(t, "")
}
