package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	chartDir      = "../../deploy/helm/zoneproxy"
	updateCommand = "go test ./internal/config -run Reference -update"
)

// A schema is the part of JSON Schema that the chart's settings need. It must pass all that the proxy takes.
type schema struct {
	Type                 []string          `json:"type"`
	Pattern              string            `json:"pattern,omitempty"`
	Minimum              *int              `json:"minimum,omitempty"`
	Maximum              *int              `json:"maximum,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	AdditionalProperties *bool             `json:"additionalProperties,omitempty"`
	Items                *schema           `json:"items,omitempty"`
	AnyOf                []schema          `json:"anyOf,omitempty"`
	Description          string            `json:"description,omitempty"`
}

// textOf allows a string of this form, or an empty one, which counts as not given. Helm's patterns are Go's.
func textOf(form string, otherTypes ...string) schema {
	return schema{Type: append([]string{"string"}, otherTypes...), Pattern: `^\s*(` + form + `)?\s*$`}
}

func (s schema) between(least, most int) schema {
	s.Minimum, s.Maximum = &least, &most
	return s
}

// scalarSchema is for one value, or one item of a list.
func scalarSchema(v value) schema {
	const largest = 1<<31 - 1
	switch {
	case v.shape == shapeSwitch:
		return textOf("(?i)true|false|yes|no|on|off|t|f|1|0", "boolean", "integer").between(0, 1)
	case v.choices != nil:
		return textOf("(?i)" + strings.Join(v.choices, "|"))
	}
	switch v.placeholder {
	case "DURATION":
		// With both, Helm tells a bare 30 that it wants a string, and not only that it is above 0.
		s := textOf(`[+-]?(0|([0-9. ]+(h|m|s|ms|[uµμ]s|ns))+)`, "integer")
		s.AnyOf = []schema{{Type: []string{"string"}}, schema{Type: []string{"integer"}}.between(0, 0)}
		return s
	case "N":
		return textOf(`[0-9.eE+]+`, "integer").between(1, largest)
	case "SIZE":
		return textOf(`[0-9.eE+]+ *([KMG]i)?B?`, "integer").between(1, largest)
	case "DOLLARS":
		return textOf(`\$?[0-9.eE+-]+`, "number").between(0, largest)
	case "HOST:PORT":
		return textOf(`\S*:[0-9]+`)
	case "HOST:PORT,...":
		return textOf(`[\s,;]*([^\s,;]+:[0-9]+[\s,;]*)*`)
	case "HOST":
		return textOf(`([\w.-]|\{zone\}|\{id\})+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:\S*`)
	case "CIDR,...":
		return textOf(`[0-9a-fA-F.:/\s,;]+`)
	}
	return schema{Type: []string{"string", "number", "boolean"}}
}

func settingSchema(v value) schema {
	s := scalarSchema(v)
	if !v.shape.repeats() {
		return s
	}
	if v.shape.takesMap() {
		s.Type = []string{"string", "object"}
	}
	if v.shape == shapeRecords {
		s.Properties, s.AdditionalProperties = map[string]schema{}, new(false)
		for name, field := range overrideFields(new(routing.Override)) {
			s.Properties[name] = scalarSchema(field)
		}
	}
	s.Type = append(s.Type, "null")
	list := s
	list.Type, list.Items = append([]string{"array"}, s.Type...), &s
	return list
}

func settingsSchema(t *testing.T) string {
	var lines []string
	for _, s := range declared() {
		property := settingSchema(s.value)
		property.Description = s.help
		var line strings.Builder
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(property); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("        %q: %s", s.name, strings.TrimSpace(line.String())))
	}
	return `      "type": "object",
      "additionalProperties": false,
      "properties": {
` + strings.Join(lines, ",\n") + "\n      }\n    }\n  }\n}\n"
}

// settingsTraits is for the templates, which cannot read the schema.
func settingsTraits() string {
	var reloads, secret []string
	for _, s := range declared() {
		if s.reloads {
			reloads = append(reloads, s.name)
		}
		if s.secret {
			secret = append(secret, s.name)
		}
	}
	return fmt.Sprintf("reloads: [%s]\nsecret: [%s]\n", strings.Join(reloads, ", "), strings.Join(secret, ", "))
}

func TestChartsReferencesMatchTheDeclarations(t *testing.T) {
	keepGenerated(t, filepath.Join(chartDir, "values.schema.json"), updateCommand+"\",\n", settingsSchema(t))
	keepGenerated(t, filepath.Join(chartDir, "settings.yaml"), updateCommand+"\n", settingsTraits())
}

func TestSchemaPassesWhatTheProxyTakes(t *testing.T) {
	texts := []string{
		"true", "Off", "T", "0", "1", "STEER", " observe ", "scram-sha-512", "1h30m", "1.5s", "10 m", "500us", "1.34217728e+08", "8MiB", "8 Mi", "512B",
		"$0.02", "kafka-{zone}.example.com", "b{id}.kafka", "[fd00::5]", "::ffff:10.0.0.1", ":9080", "[::]:9080", "SSL://b-1:9093",
		"b-1:9092, b-2:9092;\n[fd00::5]:9092,", "10.0.0.0/8, fd00::/8", "10.0.0.1",
	}
	for _, s := range declared() {
		pattern := regexp.MustCompile(scalarSchema(s.value).Pattern)
		for _, text := range append(texts, s.fallback) {
			if (given{items: s.value.shape.split(text, 0)}).storeIn(s.value) == nil && !pattern.MatchString(text) {
				t.Errorf("%s takes %q, but the schema's %s does not", s.name, text, pattern)
			}
		}
	}
}
