package manifests

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// An object holds the fields of a Pod, ConfigMap or Secret that running the proxy needs.
type object struct {
	Kind     string
	Metadata struct {
		Name, DeletionTimestamp string
		Labels, Annotations     map[string]string
	}
	Data map[string]string
	Spec struct {
		NodeName, RestartPolicy, ServiceAccountName string
		InitContainers, Containers                  []container
		Volumes                                     []volume
		ImagePullSecrets                            []struct{ Name string }
	}
}

type container struct {
	Name, Image string
	Args        []string
	Env         []struct {
		Name, Value string
		ValueFrom   *fieldSource
	}
	Ports []struct {
		Name          string
		ContainerPort json.RawMessage
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe *probe
}

type probe struct {
	HTTPGet struct {
		Path string
		Port json.RawMessage // a number or a name
	}
}

type volume struct {
	Name        string
	ConfigMap   struct{ Name string }
	Secret      struct{ SecretName string }
	DownwardAPI struct {
		Items []struct {
			Path string
			fieldSource
		}
	}
}

type fieldSource struct{ FieldRef struct{ FieldPath string } }

func (o object) containers() []container {
	return slices.Concat(o.Spec.InitContainers, o.Spec.Containers)
}

// field is the downward API, for which a missing label or annotation is empty.
func (o object) field(t *testing.T, source fieldSource) string {
	path, key, _ := strings.Cut(strings.TrimSuffix(source.FieldRef.FieldPath, "']"), "['")
	values, known := map[string]map[string]string{"metadata.labels": o.Metadata.Labels, "metadata.annotations": o.Metadata.Annotations}[path]
	if !known {
		t.Fatalf("%s reads the field %q, which this kubelet cannot give", o.Metadata.Name, source.FieldRef.FieldPath)
	}
	return values[key]
}

func (o object) environment(t *testing.T, c container) (env []string) {
	for _, variable := range c.Env {
		if variable.ValueFrom != nil {
			variable.Value = o.field(t, *variable.ValueFrom)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// port takes a number or a name.
func (c container) port(reference string) string {
	for _, named := range c.Ports {
		if reference == named.Name {
			return string(named.ContainerPort)
		}
	}
	return reference
}

func namesOf(containers []container) (names []string) {
	for _, c := range containers {
		names = append(names, c.Name)
	}
	return names
}
