package manifests

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// mounts moves each of a container's mounts under a directory, in its arguments and in its files.
func (c container) mounts(root string) *strings.Replacer {
	var pairs []string
	for _, mount := range c.VolumeMounts {
		pairs = append(pairs, mount.MountPath+"/", root+mount.MountPath+"/")
	}
	return strings.NewReplacer(pairs...)
}

// project writes a container's volumes under root, and brings them up to date.
func (k *kubelet) project(t *testing.T, pod object, c container, root string) {
	for _, mount := range c.VolumeMounts {
		harness.Must(t, "making a volume", os.MkdirAll(root+mount.MountPath, 0o755))
		v := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		for name, content := range k.files(t, pod, v) {
			path, content := filepath.Join(root, mount.MountPath, name), c.mounts(root).Replace(content)
			if current, _ := os.ReadFile(path); string(current) != content {
				harness.Must(t, "updating a volume", os.Rename(harness.WriteFile(t, path+".new", content), path))
			}
		}
	}
}

func (k *kubelet) files(t *testing.T, pod object, v volume) map[string]string {
	if v.ConfigMap.Name != "" {
		return k.data["ConfigMap/"+v.ConfigMap.Name]
	}
	files := map[string]string{}
	for name, encoded := range k.data["Secret/"+v.Secret.SecretName] {
		content, err := base64.StdEncoding.DecodeString(encoded)
		harness.Must(t, "reading a Secret", err)
		files[name] = string(content)
	}
	for _, item := range v.DownwardAPI.Items {
		files[item.Path] = pod.field(t, item.fieldSource)
	}
	return files
}
