package main

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/zoneproxy/zoneproxy/internal/estimate"
	"github.com/zoneproxy/zoneproxy/internal/testcert"
	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
)

func TestEstimateLogsInAtEveryBroker(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "ca")
	cluster, err := zonecluster.Start(zonecluster.Config{
		TLS:     &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "broker").Certificate}},
		Options: []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "finance", "secret")},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	if err := cluster.CreateTopic("orders", 3, 3); err != nil {
		t.Fatal(err)
	}
	args := []string{"estimate", "--duration", "1s", "--upstream", cluster.Addrs()[0], "--tls-enable", "--tls-ca-chain-cert-file", ca.CertFile,
		"--sasl-enable", "--sasl-method", "SCRAM-SHA-512", "--sasl-username", "finance", "--sasl-password"}
	if out, err := program(t, append(args, "secret")...).CombinedOutput(); err != nil || !strings.Contains(string(out), "3 brokers in 3 zones, 1 topic") || strings.Contains(string(out), "Not seen") {
		t.Errorf("got %v, with\n%s", err, out)
	}
	if out, err := program(t, append(args, "guess")...).CombinedOutput(); err == nil || !strings.Contains(string(out), "SCRAM-SHA-512 login") {
		t.Errorf("with a wrong password, got %v, with\n%s", err, out)
	}
}

func TestEstimateAsTheDemoSuggests(t *testing.T) {
	t.Parallel()
	// In a test binary franz-go does not know its version, and the demo would not settle.
	binary := filepath.Join(t.TempDir(), "zoneproxy.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	demo := exec.CommandContext(t.Context(), binary, "demo", "--keep")
	printed, err := demo.StdoutPipe()
	if demo.Stderr = t.Output(); err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = demo.Wait() }) // it is killed
	var suggested string
	for lines := bufio.NewScanner(printed); suggested == "" && lines.Scan(); {
		_, suggested, _ = strings.Cut(lines.Text(), "zoneproxy estimate ")
	}
	if suggested == "" {
		t.Fatal("the demo suggests no estimate")
	}

	out, err := program(t, strings.Fields("estimate --json "+strings.ReplaceAll(suggested, "'", ""))...).Output()
	var r estimate.Report
	if err != nil || json.Unmarshal(out, &r) != nil {
		t.Fatalf("got %v, with\n%s", err, out)
	}
	// Each record is copied across zones twice, and read by one group from some leader.
	share := r.Savable.BytesPerSecond / r.Replication.BytesPerSecond
	if len(r.Groups) != 2 || len(r.Gaps) > 0 || r.Savable != r.Reads || r.Ranges.Savable.Low == 0 || !(share > 0.05 && share < 0.55) {
		t.Errorf("got\n%s", r)
	}
}
