// Package adoption runs the commands of docs/adoption.md in a fresh clone, against real Kafka.
package adoption

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const endOfStep = "-- end of step --\n"

func TestAdoptionPage(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	harness.Command{Name: "git", Args: []string{"git", "clone", "--quiet", harness.RepositoryRoot(), clone}}.Output(t)
	// The zones have no way out.
	harness.Command{Name: "go", Args: []string{"go", "mod", "download", "-C", clone}}.Output(t)
	page, err := os.ReadFile(filepath.Join(clone, "docs", "adoption.md"))
	harness.Must(t, "reading the page", err)
	steps := stepsOf(t, string(page))

	network := zonenet.Start(t)
	cluster := network.StartCluster(t, harness.ClusterOptions{})
	network.Point(t, "broker-1.internal", cluster.Brokers[0].Host)
	created, err := cluster.Admin.CreateTopic(t.Context(), 3, 3, nil, "orders")
	harness.Must(t, "creating the topic", errors.Join(err, created.Err))
	billing := network.Zones[0].Client(cluster.Bootstrap(), "orders")
	billing.Group = "billing"
	cluster.FeedWith(t, "orders", zonenet.Evenly())
	harness.Consume(t, harness.FranzGo{}, billing).AwaitProgress(t, 1)

	script := "exec 2>&1; set -eo pipefail; cd " + clone + "\n"
	for _, s := range steps {
		script += s.command + "echo " + endOfStep
	}
	// The clients must outlive the proxy.
	script += "sleep 3; kill %2 %3\n"
	outputs := strings.Split(harness.Command{
		Name: "page", Env: []string{"GOBIN=" + bin, "PATH=" + bin + ":" + os.Getenv("PATH"), "GOPROXY=off"},
		// Its jobs end with its namespace of processes.
		Args: slices.Concat(network.Zones[0].NewMachine(t).Prefix(), []string{"unshare", "--pid", "--kill-child", "--mount-proc", "bash", "-c", script}),
	}.Output(t), endOfStep)
	if len(steps) == 0 || len(outputs) != len(steps)+1 {
		t.Fatalf("%d commands gave %d outputs", len(steps), len(outputs)-1)
	}
	for i, s := range steps {
		if t.Logf("$ %s%s", s.command, outputs[i]); !s.prints(outputs[i]) {
			t.Errorf("the page says that it prints:\n%s", s.output)
		}
	}
}
