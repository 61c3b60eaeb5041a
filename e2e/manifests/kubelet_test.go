package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// A kubelet stands in for the real one, which needs a container engine. It runs each pod's zoneproxy
// containers as processes in a namespace of the pod's own, and reports what their probes say.
type kubelet struct {
	kubernetes
	owner *testing.T
	dir   string
	// data holds the ConfigMaps and Secrets, by KIND/NAME.
	data map[string]map[string]string
	pods map[string]*pod
	jobs map[string]*jobPod
}

type pod struct {
	*zonenet.Machine
	object
	zone            *zonenet.Zone
	proxies         []proxy
	ready, stopping bool
}

type proxy struct {
	container
	*harness.Process
}

func (k kubernetes) newKubelet(t *testing.T) *kubelet {
	return &kubelet{kubernetes: k, owner: t, dir: t.TempDir(), data: map[string]map[string]string{}, pods: map[string]*pod{}, jobs: map[string]*jobPod{}}
}

// await keeps the pods as the API server wants them until check passes.
func (k *kubelet) await(t *testing.T, what string, check func() error) {
	t.Helper()
	harness.Eventually(t, 2*harness.Patience, what, func() error {
		time.Sleep(time.Second)
		for _, o := range decode[struct{ Items []object }](t, k.kubectl(t, "get", "configmaps,secrets,pods", "--output", "json")).Items {
			switch {
			case o.Kind != "Pod":
				k.data[o.Kind+"/"+o.Metadata.Name] = o.Data
			case o.Spec.NodeName == "":
			case o.Spec.RestartPolicy == "Never":
				k.syncJob(t, o)
			default:
				k.sync(t, o)
			}
		}
		return check()
	})
}

// awaitReady waits until there are just so many pods, all ready, and none of them among the old.
func (k *kubelet) awaitReady(t *testing.T, count int, old ...string) {
	t.Helper()
	k.await(t, "the pods are ready", func() error { return k.checkReady(count, old...) })
}

func (k *kubelet) checkReady(count int, old ...string) error {
	for name, p := range k.pods {
		if !p.ready || p.stopping || slices.Contains(old, name) {
			return fmt.Errorf("%s is unready or old", name)
		}
	}
	if len(k.pods) != count {
		return fmt.Errorf("%d pods run, want %d", len(k.pods), count)
	}
	return nil
}

// awaitLog waits until every proxy whose container has that name has logged the text.
func (k *kubelet) awaitLog(t *testing.T, name, text string) {
	t.Helper()
	k.await(t, "the proxies log "+text, func() error {
		for _, p := range k.pods {
			if !strings.Contains(p.proxy(name).Log(), text) {
				return fmt.Errorf("%s has not", p.Metadata.Name)
			}
		}
		return nil
	})
}

func (k *kubelet) names() []string { return slices.Sorted(maps.Keys(k.pods)) }

func (k *kubelet) namesIn(z *zonenet.Zone) []string {
	return slices.DeleteFunc(k.names(), func(name string) bool { return k.pods[name].zone != z })
}

func (k *kubelet) machines() (machines []*zonenet.Machine) {
	for _, p := range k.pods {
		machines = append(machines, p.Machine)
	}
	return machines
}

func (k *kubelet) sync(t *testing.T, o object) {
	name, deleted := o.Metadata.Name, o.Metadata.DeletionTimestamp != ""
	p := k.pods[name]
	switch {
	case deleted && (p == nil || !slices.ContainsFunc(p.proxies, func(c proxy) bool { return !c.Exited() })):
		k.remove(t, name)
		return
	case deleted && !p.stopping:
		p.stopping = true
		p.signal(syscall.SIGTERM)
	case p == nil:
		p = k.start(o)
		k.pods[name] = p
	}
	ready := true
	for _, c := range p.proxies {
		k.project(t, o, c.container, filepath.Join(k.dir, name, c.Name))
		ready = ready && p.passes(t, c.container, cmp.Or(c.ReadinessProbe, c.StartupProbe))
	}
	if ready != p.ready {
		p.ready = ready
		k.report(t, name, fmt.Sprintf(
			`{"phase": "Running", "podIP": %[1]q, "podIPs": [{"ip": %[1]q}], "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}`,
			p.Address, map[bool]string{true: "True", false: "False"}[ready], time.Now().UTC().Format(time.RFC3339)))
	}
}

func (k *kubelet) report(t *testing.T, name, status string) {
	k.kubectl(t, "patch", "pod", name, "--subresource", "status", "--type", "merge", "--patch", `{"status": `+status+"}")
}

func (k *kubelet) remove(t *testing.T, name string) {
	run(t, k.command(t, "kubectl", "delete", "pod", name, "--force", "--grace-period=0", "--wait=false", "--ignore-not-found")...)
	delete(k.pods, name)
}

func (k *kubelet) start(o object) *pod {
	t := k.owner
	p := &pod{object: o, zone: k.Zones[slices.Index(harness.Zones(), harness.Zone(o.Spec.NodeName))]}
	p.Machine = p.zone.NewMachine(t)
	for _, c := range o.containers() {
		if !strings.Contains(c.Image, "/zoneproxy") {
			continue
		}
		root := filepath.Join(k.dir, o.Metadata.Name, c.Name)
		k.project(t, o, c, root)
		p.proxies = append(p.proxies, proxy{c, startProxy(t, p.Machine, c.Args, o.environment(t, c), c.mounts(root))})
		if !p.passes(t, c, c.LivenessProbe) {
			t.Errorf("%s of %s fails its liveness probe", c.Name, o.Metadata.Name)
		}
	}
	return p
}

func (p *pod) proxy(name string) proxy {
	return p.proxies[slices.IndexFunc(p.proxies, func(c proxy) bool { return c.Name == name })]
}

func (p *pod) signal(signal syscall.Signal) {
	for _, c := range p.proxies {
		c.Signal(signal)
	}
}

// passes probes from the node, as a kubelet does.
func (p *pod) passes(t *testing.T, c container, probe *probe) bool {
	return answers(t, p.zone.Machine, p.Address+":"+c.port(strings.Trim(string(probe.HTTPGet.Port), `"`))+probe.HTTPGet.Path)
}

// answers tells whether a page, given as HOST:PORT/PATH, is served to a machine.
func answers(t *testing.T, from *zonenet.Machine, page string) bool {
	client := http.Client{Transport: &http.Transport{DialContext: from.Dial, DisableKeepAlives: true}, Timeout: 30 * time.Second}
	response, err := client.Get("http://" + page)
	if err != nil {
		return false
	}
	harness.Must(t, "closing a page", response.Body.Close())
	return response.StatusCode == http.StatusOK
}
