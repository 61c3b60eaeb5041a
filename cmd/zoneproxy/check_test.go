package main

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
)

func checkedCluster(t *testing.T) *zonecluster.Cluster {
	t.Helper()
	cluster, err := zonecluster.Start(zonecluster.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	if err := cluster.CreateTopic("orders", 3, 3); err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestCheckExitCodes(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	addresses := strings.NewReplacer("BROKER", checkedCluster(t).Addrs()[0], "SILENT", silent.Addr().String())
	for _, tc := range []struct {
		args, want string
		code       int
	}{
		{"--upstream BROKER --zone use1-az1", "No problems found", 0},
		{"--upstream BROKER --zone use1-az6", "warning zone_without_broker", 0},
		{"--upstream BROKER --zone use1-az6 --strict", "warning zone_without_broker", 1},
		{"--upstream BROKER --zone use1-az6 --strict --ignore zone_without_broker --json", `"ok": true`, 0},
		{"--upstream BROKER --zone us-east-1a --json", `"code": "zone_matches_no_rack"`, 1},
		{"--upstream SILENT --zone a --offline", "Checked the settings alone", 0},
		{"--upstream SILENT --timeout 200ms --json", `"ok": false`, 2},
		{"--upstream BROKER --mode stear --json", `"error": "`, 2},
		{"--upstream BROKER --ignore everything", "not a finding's code", 2},
		{"--upstraem BROKER", "--upstream", 2},
		{"zoneproxy.yaml", "--config", 2},
	} {
		cmd := program(t, strings.Fields("check "+addresses.Replace(tc.args))...)
		out, _ := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != tc.code || !strings.Contains(string(out), tc.want) {
			t.Errorf("check %s: exit code %d, with\n%s\nwant %d and %q", tc.args, code, out, tc.code, tc.want)
		}
	}
}

func TestCheckAnswersAsTheDocsShow(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	out, _ := program(t, "check", "--upstream", checkedCluster(t).Addrs()[0], "--cidr-blocks", "us-east-1a@203.0.113.0/24").Output()
	if !strings.Contains(string(page), "'\n"+string(out)+"```") {
		t.Errorf("the docs do not show\n%s", out)
	}
}
