package manifests

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// defineCustomResources generates cert-manager's and the Prometheus operator's definitions from their Go types, as they do.
func (k kubernetes) defineCustomResources(t *testing.T) {
	packages := []string{
		"sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0",
		"github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1@v1.21.3",
		"github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1@v0.92.1",
	}
	dir := harness.Cached(t, "definitions", packages, func(dir string) {
		path := func(i int) string { return strings.Split(packages[i], "@")[0] }
		run(t, "go", "-C", dir, "mod", "init", "definitions")
		run(t, append([]string{"go", "-C", dir, "get"}, packages...)...)
		run(t, "go", "-C", dir, "run", path(0), "crd", "paths="+path(1), "paths="+path(2), "output:dir=.")
	})
	for _, name := range []string{"cert-manager.io_certificates", "monitoring.coreos.com_podmonitors", "monitoring.coreos.com_prometheusrules"} {
		run(t, k.command(t, "kubectl", "create", "--filename", filepath.Join(dir, name+".yaml"))...)
	}
	k.kubectl(t, "wait", "customresourcedefinitions", "--all", "--for", "condition=Established")
}
