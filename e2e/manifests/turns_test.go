package manifests

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// testZonesInTurn upgrades a release behind an NLB, with one pod in each zone.
func (k *kubelet) testZonesInTurn(t *testing.T, values []string) {
	values = append(values, "--set", "shutdownDelaySeconds=1,config.max-connections=1000")
	upgrade := func(more ...string) []string {
		return k.command(t, "helm", append([]string{"upgrade"}, chart(append(values, more...)...)...)...)
	}
	requireRefusal(t, "kubectl label --overwrite namespace default elbv2.k8s.aws/pod-readiness-gate-inject=enabled", upgrade()...)
	k.kubectl(t, "label", "namespace", "default", "elbv2.k8s.aws/pod-readiness-gate-inject=enabled")

	// The second zone's new pod has nowhere to run, so the third zone must not start.
	old, stuck := k.names(), string(k.Zones[1].Name)
	k.kubectl(t, "cordon", stuck)
	helm := harness.Command{Name: "helm", Args: upgrade("--wait", "--wait-for-jobs", "--timeout", "10m")}.Start(t)
	k.await(t, "the first zone is replaced", func() error { return k.checkTurns(t, old, 1) })
	until := time.Now().Add(10 * time.Second)
	k.await(t, "time passes", func() error {
		harness.Must(t, "while a zone is stuck", k.checkTurns(t, old, 1))
		if time.Now().Before(until) {
			return errors.New("not yet")
		}
		return nil
	})
	if helm.Exited() {
		t.Errorf("helm did not wait: %s", helm.Log())
	}
	k.kubectl(t, "uncordon", stuck)
	k.awaitTurns(t, old)
	harness.Must(t, "upgrading", helm.Wait(harness.Patience))

	// The Job changed what Helm had applied, which must not get in the way of the next upgrade.
	old = k.names()
	run(t, upgrade("--set", "config.max-connections=2000")...)
	k.awaitTurns(t, old)
}

func (k *kubelet) awaitTurns(t *testing.T, old []string) {
	k.await(t, "every zone is replaced, and the Job ends", func() error {
		if err := k.checkTurns(t, old, len(k.Zones)); err != nil {
			return err
		}
		if succeeded := k.get(t, "jobs", "{.items[*].status.succeeded}"); succeeded != "1" {
			return fmt.Errorf("the Jobs' successes are %q", succeeded)
		}
		return k.checkReady(len(k.Zones), old...)
	})
}

// checkTurns fails the test if a zone has no ready pod, or a new one while an earlier zone still serves from an old one.
// It returns nil if just the first so many zones have new pods.
func (k *kubelet) checkTurns(t *testing.T, old []string, want int) error {
	t.Helper()
	replaced, unfinished := 0, ""
	for _, z := range k.Zones {
		serving := slices.DeleteFunc(k.namesIn(z), func(name string) bool { return k.pods[name].stopping })
		isOld := func(name string) bool { return slices.Contains(old, name) }
		if !slices.ContainsFunc(serving, func(name string) bool { return k.pods[name].ready }) {
			t.Fatalf("%s has no ready pod", z.Name)
		}
		if unfinished != "" && len(slices.DeleteFunc(slices.Clone(serving), isOld)) > 0 {
			t.Fatalf("%s started before %s had finished: %s", z.Name, unfinished, strings.Join(k.names(), " "))
		}
		if slices.ContainsFunc(serving, isOld) {
			unfinished = string(z.Name)
		} else {
			replaced++
		}
	}
	if replaced != want {
		return fmt.Errorf("%d zones are replaced, want %d", replaced, want)
	}
	return nil
}
