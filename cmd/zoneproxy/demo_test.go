package main

import (
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

func TestDemoKeepsClientsInTheirZones(t *testing.T) {
	t.Parallel()
	// In a test binary franz-go does not know its version, and so is not steered.
	out, err := exec.CommandContext(t.Context(), "go", "run", ".", "demo").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, clients := range []string{"consumers", "producers"} {
		row := regexp.MustCompile(clients + ` +([\d.]+)% of \d+ MiB +([\d.]+)%`).FindStringSubmatch(string(out))
		if row == nil {
			t.Fatalf("no figures for %s in\n%s", clients, out)
		}
		direct, _ := strconv.ParseFloat(row[1], 64)
		proxied, _ := strconv.ParseFloat(row[2], 64)
		// Two thirds, give or take the partitioner's luck.
		if direct < 33 || proxied > 1 {
			t.Errorf("%s cross with %v%% of their bytes directly, and %v%% through the proxy", clients, direct, proxied)
		}
	}
}
