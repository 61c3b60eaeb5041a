// Package manifests checks what deploy/ and the Dockerfile hold with the programs that read them, and runs
// the proxy as they say, against real Kafka. No container is run.
package manifests

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// tool returns the path of a program from conda-forge.
func tool(t *testing.T, name string) string {
	packages := []string{"kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16", "kubernetes-helm=4.2.0", "docker-compose=5.5.1"}
	dir := harness.Cached(t, "kubernetes", packages, func(dir string) {
		run(t, append([]string{"micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(dir, "env"), "--channel", "conda-forge"}, packages...)...)
	})
	return filepath.Join(dir, "env", "bin", name)
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Command{Name: filepath.Base(args[0]), Args: args}.Output(t)
}

// requireRefusal runs a command that must fail and say why.
func requireRefusal(t *testing.T, reason string, args ...string) {
	t.Helper()
	process := harness.Command{Name: "refused", Args: args}.Start(t)
	if err := process.Wait(harness.Patience); err == nil || !strings.Contains(process.Log(), reason) {
		t.Errorf("got %v, want a failure that says %q", err, reason)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, "reading JSON", json.Unmarshal([]byte(text), &value))
	return value
}

func inRepository(path string) string { return filepath.Join(harness.RepositoryRoot(), path) }

const saslPort = 9093

// A site is three zones, with brokers under the names that the examples use.
type site struct {
	*zonenet.Network
	cluster *harness.Cluster
}

func startSite(t *testing.T) site {
	s := site{Network: zonenet.Start(t)}
	s.cluster = s.StartCluster(t, zonenet.WithSASL(harness.ClusterOptions{}, "SASL_PLAINTEXT", saslPort, 0))
	for _, b := range s.cluster.Brokers {
		s.Point(t, fmt.Sprintf("broker-%d.internal", b.ID), b.Host)
		s.Point(t, fmt.Sprintf("broker-%d", b.ID), b.Host)
	}
	return s
}

func (s site) newTopic(t *testing.T) string {
	return s.cluster.CreateTopic(t, s.cluster.Spread(3)...)
}

// requireLocal has a consumer on each machine, and checks that its bytes stay in its zone.
func (s site) requireLocal(t *testing.T, bootstrap string, machines ...*zonenet.Machine) {
	t.Helper()
	s.requireLocalClients(t, func(m *zonenet.Machine, topic string) harness.Client { return m.Client(bootstrap, topic) }, machines...)
}

func (s site) requireLocalClients(t *testing.T, client func(m *zonenet.Machine, topic string) harness.Client, machines ...*zonenet.Machine) {
	t.Helper()
	topic := s.newTopic(t)
	feed := s.cluster.FeedWith(t, topic, zonenet.Evenly())
	var readers []*harness.Reader
	for _, m := range machines {
		reader := harness.Consume(t, harness.FranzGo{}, client(m, topic))
		defer reader.Stop()
		readers = append(readers, reader)
	}
	s.RequireLocal(t, readers...)
	zonenet.VerifyEach(t, feed, readers...)
}

func (s site) machineInEachZone(t *testing.T) (machines []*zonenet.Machine) {
	for _, z := range s.Zones {
		machines = append(machines, z.NewMachine(t))
	}
	return machines
}

// startProxy runs the binary with exactly these arguments, but for a directory that is somewhere else.
func startProxy(t *testing.T, m *zonenet.Machine, args, env []string, mounts *strings.Replacer) *harness.Process {
	command := append(m.Prefix(), harness.ProxyBinary(t))
	for _, arg := range args {
		command = append(command, mounts.Replace(arg))
	}
	process := harness.Command{Name: "zoneproxy", Args: command, Env: env}.Start(t)
	zonenet.AwaitLog(t, process, "started")
	if log := process.Log(); strings.Contains(log, "\twarn\t") {
		t.Errorf("the proxy starts with a warning:\n%s", log)
	}
	return process
}
