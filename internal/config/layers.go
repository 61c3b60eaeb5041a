package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zoneproxy/zoneproxy/internal/textfile"
)

// gather returns options in which given holds the winning layer of each setting.
func (f *Flags) gather() (*options, error) {
	o := &options{given: map[string]given{}, texts: map[string]string{}}
	if path := f.configPath(); path != "" {
		text, err := o.read(path)
		if err != nil {
			return nil, fmt.Errorf("config: %w", err)
		}
		inFile, err := parseFile(path, text)
		if err != nil {
			return nil, err
		}
		maps.Copy(o.given, inFile)
		o.fileSettings = len(inFile)
	}
	settings := declared()
	for _, s := range settings {
		o.lay(s, fromOldVariable, s.oldVariable, f.variables[s.oldVariable])
		o.lay(s, fromVariable, s.variable(), f.variables[s.variable()])
		if flag := f.values[s.name]; flag != nil {
			o.lay(s, fromFlag, "--"+s.name, flag.texts...)
		}
	}
	faults := []error{o.checkVariables(f.variables, settings)}
	for _, s := range settings {
		faults = append(faults, o.settleRivals(s))
	}
	return o, errors.Join(faults...)
}

func (o *options) read(path string) (text string, err error) {
	o.texts[path], err = textfile.Read(path)
	return o.texts[path], err
}

// lay puts what a higher layer says of s over what the lower ones did.
func (o *options) lay(s setting, l layer, source string, texts ...string) {
	g := given{name: s.name, layer: l, source: source}
	for _, text := range texts {
		if text != "" {
			g.items = append(g.items, s.value.shape.split(text, 0)...)
		}
	}
	if len(g.items) > 0 {
		o.warnIfHidden(o.given[s.name], g)
		o.given[s.name] = g
	}
}

// warnIfHidden matters most at a reload, where an edit would otherwise seem to be lost.
func (o *options) warnIfHidden(lower, higher given) {
	if lower.layer == fromFile && !lower.equal(higher) {
		o.warn("%v has no effect, because %v is set", lower, higher)
	}
}

func (o *options) settleRivals(s setting) error {
	own, rival := o.given[s.name], o.given[s.rival]
	if own.layer == fromDefault || own.layer > rival.layer {
		return nil
	}
	delete(o.given, s.name)
	if own.layer == rival.layer {
		return fmt.Errorf("%v and %v are both set: keep one", own, rival)
	}
	o.warnIfHidden(own, rival)
	return nil
}

// checkVariables only warns of unknown ones, as Kubernetes makes ZONEPROXY_PORT
// and the like for every Service whose name starts with zoneproxy.
func (o *options) checkVariables(variables map[string]string, settings []setting) error {
	known := []string{variableOf(configFlag)}
	for _, s := range settings {
		known = append(known, s.variable())
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		rest, ours := strings.CutPrefix(name, variablePrefix)
		if !ours || slices.Contains(known, name) {
			continue
		}
		if instead, ok := refusedFlags()[strings.ToLower(strings.ReplaceAll(rest, "_", "-"))]; ok {
			faults = append(faults, refusal(name, instead))
		} else if similar := misspelled(rest, namesOf(settings)); len(similar) > 0 {
			o.warn("%s is not a setting; did you mean %s?", name, variableOf(similar[0]))
		}
	}
	return errors.Join(faults...)
}

// parse stores every setting's value or default, and reports all bad ones at once.
func (o *options) parse() error {
	var faults []error
	for _, s := range o.settings() {
		g := o.given[s.name]
		if g.layer == fromDefault && s.fallback != "" {
			g.items = []item{{text: s.fallback}}
		}
		faults = append(faults, g.storeIn(s.value))
	}
	return errors.Join(faults...)
}

func (g given) storeIn(v value) error {
	var faults []error
	for _, it := range g.items {
		if err := v.store(it); err != nil {
			faults = append(faults, g.fault(it, err))
		}
	}
	return errors.Join(faults...)
}

// checkNeeds refuses a setting whose switch was forgotten: a CA file that is
// silently unused means plaintext. A switch set to false is a decision.
func (o *options) checkNeeds() error {
	var faults []error
	for _, s := range declared() {
		g := o.given[s.name]
		// kafka-proxy's variables have general names, and may be meant for another program.
		if s.needs == "" || o.has(s.needs) || g.layer == fromDefault || g.layer == fromOldVariable || s.isDefault(g.items[0].text) {
			continue
		}
		faults = append(faults, fmt.Errorf("%v does nothing without %s: set that too, or remove this", g, s.needs))
	}
	return errors.Join(faults...)
}

func (s setting) isDefault(text string) bool {
	if s.value.shape == shapeSwitch {
		on, _ := parseSwitch(text)
		return !on
	}
	return text == s.fallback
}

func (o *options) warn(format string, args ...any) {
	o.warnings = append(o.warnings, fmt.Sprintf(format, args...))
}
