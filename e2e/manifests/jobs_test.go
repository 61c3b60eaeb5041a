package manifests

import (
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A jobPod runs kubectl containers one after another, with only its service account's rights.
type jobPod struct {
	token   string
	left    []container
	running *harness.Process
	ended   bool
}

func (k *kubelet) syncJob(t *testing.T, o object) {
	name := o.Metadata.Name
	job := k.jobs[name]
	if job == nil {
		job = &jobPod{left: o.containers(), token: strings.TrimSpace(k.kubectl(t, "create", "token", o.Spec.ServiceAccountName))}
		k.jobs[name] = job
	}
	switch {
	case o.Metadata.DeletionTimestamp != "":
		if job.running != nil {
			job.running.Kill()
		}
		k.remove(t, name)
	case job.ended || job.running != nil && !job.running.Exited():
	case job.running != nil && job.running.Wait(harness.Patience) != nil:
		t.Fatalf("%s failed: %s", name, job.running.Log())
	case len(job.left) == 0:
		job.ended = true
		k.report(t, name, `{"phase": "Succeeded"}`)
	default:
		args := k.command(t, "kubectl", slices.Concat([]string{"--token", job.token}, job.left[0].Args)...)
		job.running, job.left = harness.Command{Name: job.left[0].Name, Args: args}.Start(k.owner), job.left[1:]
	}
}
