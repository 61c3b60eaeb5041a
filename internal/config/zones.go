package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

var modeNames = []string{routing.Steer.String(), routing.Observe.String(), routing.Bypass.String()}

func (o *options) zoneSettings() []setting {
	policy := &o.proxy.Settings.Policy
	return []setting{
		{name: "cidr-blocks", value: value{placeholder: "RULES", shape: shapeRules, store: o.addRules}, reloads: true,
			rival: "cidr-blocks-file", help: "The zone of each address, as zone@cidr,cidr<>zone@cidr."},
		{name: "cidr-blocks-file", value: file(&o.rulesFile), reloads: true,
			rival: "cidr-blocks", help: "A file with those rules, or with what zoneproxy rules prints."},
		{name: "cidr-match", value: choice(&o.match, "ORDER", []string{cidr.First.String(), cidr.Longest.String()}, parseMatch), reloads: true,
			help: "Which of two overlapping blocks wins: first or longest. Without it, first, or longest for --backend automq."},
		{name: "zone", value: one(&policy.OwnZone, "ZONE", parseZone), reloads: true,
			help: "The proxy's own zone. Without it, a server asks the rules about the host's addresses."},
		{name: "zone-alias", value: pairs(&policy.Aliases, "NAME=RACK", parseZone, parseZone), reloads: true,
			help: "Another name for the brokers' rack, such as us-east-1a=use1-az4."},
		{name: "override", value: value{placeholder: "FIELDS", shape: shapeRecords, store: o.addOverride}, reloads: true,
			help: "Pin a zone, or set the mode, the way of reads or the local rack, for some clients: client-id=GLOB,source=CIDR,user=GLOB,topic=GLOB,zone=ZONE,mode=MODE,via=hint or route,local-rack=NAME."},
		{name: "steer-above", value: byteRate(&policy.SteerAbove), fallback: "4KiB/s", reloads: true,
			help: "A consumer's connection that has no backlog and reads less than this stays on its leader, where records come sooner. 0 steers all."},
		{name: "mode", value: choice(&policy.Mode, "MODE", modeNames, routing.ParseMode), fallback: routing.Steer.String(), reloads: true,
			help: "steer, observe (only measure) or bypass (send clients straight to the brokers)."},
		{name: "backend", value: choice(&o.proxy.Backend, "NAME", routing.BackendNames(), routing.ParseBackend), fallback: "kafka",
			help: "The kind of cluster: " + strings.Join(routing.BackendNames(), ", ") + "."},
		{name: "client-id-template", value: one(&o.template, "TEMPLATE", routing.TemplateBackend),
			help: "For another backend that reads the zone from the client id, its form, such as {id},az={zone}."},
	}
}

func parseZone(text string) (string, error) { return text, cidr.CheckZone(text) }

func parseGlob(glob string) (routing.Patterns, error) { return routing.NewPatterns(glob), nil }

func parseMatch(name string) (cidr.Match, error) {
	if name == cidr.Longest.String() {
		return cidr.Longest, nil
	}
	return cidr.First, nil
}

// addRules numbers blocks and faults by the config file's lines, if they came from it.
func (o *options) addRules(it item) error {
	linesAbove := max(it.line-1, 0)
	blocks, err := cidr.Parse(it.text)
	if fault, ok := errors.AsType[*cidr.ParseError](err); ok && (it.line > 0 || !strings.Contains(it.text, "\n")) {
		return lineError{linesAbove + fault.Line, errors.New(fault.Detail())}
	}
	for _, b := range blocks {
		b.Line += linesAbove
		o.blocks = append(o.blocks, b)
	}
	return err
}

func overrideFields(override *routing.Override) map[string]value {
	return map[string]value{
		"client-id":  one(&override.ClientID, "", parseGlob),
		"user":       one(&override.User, "", parseGlob),
		"topic":      one(&override.Topic, "", parseGlob),
		"source":     one(&override.Source, "", cidr.ParsePrefix),
		"zone":       one(&override.Zone, "", parseZone),
		"local-rack": one(&override.LocalRack, "", parseZone),
		"mode":       choice(&override.Mode, "", modeNames, routing.ParseMode),
		"via":        one(&override.Via, "", func(name string) (routing.Via, error) { return routing.ParseVia(strings.ToLower(name)) }),
	}
}

func (o *options) addOverride(record item) error {
	var override routing.Override
	fields := overrideFields(&override)
	names := slices.Sorted(maps.Keys(fields))
	for _, f := range record.fields {
		field, unused := fields[f.key]
		var err error
		switch {
		case !slices.Contains(names, f.key):
			_, err = choose(f.key, names, anyText)
			err = cmp.Or(err, fmt.Errorf("write %q in lower case", f.key))
		case !unused:
			err = fmt.Errorf("%s is given twice: write one override for each", f.key)
		case f.text == "":
			// Left out, a condition would match every client.
			err = fmt.Errorf("%s has no value", f.key)
		default:
			err = field.store(f)
		}
		if err != nil {
			return lineError{f.line, err}
		}
		delete(fields, f.key)
	}
	switch onlyMode := override.Zone == "" && override.Via == 0 && override.LocalRack == ""; {
	case !override.Topic.Empty() && (!onlyMode || override.Mode != routing.Observe):
		return errors.New("with a topic it can set only mode=observe, which keeps reads of that topic on its leaders")
	case onlyMode && override.Mode == 0:
		return errors.New("it sets nothing: give it a zone, a mode, a local-rack or a via")
	}
	policy := &o.proxy.Settings.Policy
	policy.Overrides = append(policy.Overrides, override)
	return nil
}

func (o *options) backend() (routing.Backend, error) {
	if !o.has("client-id-template") {
		return o.proxy.Backend, nil
	}
	if o.proxy.Backend.Name != "kafka" {
		return routing.Backend{}, fmt.Errorf("%v: the backend %s has its own form: remove one of the two", o.given["client-id-template"], o.proxy.Backend.Name)
	}
	return o.template, nil
}

// reloadable builds what a running proxy can change. hostAddrs are the
// addresses from which to infer the proxy's own zone.
func (o *options) reloadable(hostAddrs []netip.Addr) (proxy.Settings, error) {
	if err := o.readRulesFile(); err != nil {
		return proxy.Settings{}, err
	}
	settings := o.proxy.Settings
	policy := &settings.Policy
	policy.Rules = o.rules()
	for _, name := range slices.Sorted(maps.Keys(policy.Aliases)) {
		if rack := policy.Aliases[name]; policy.Rack(rack) != rack {
			source := cmp.Or(o.given["zone-alias"].String(), o.rulesFile)
			return settings, fmt.Errorf("%s: %s leads to %s, which is an alias too: map both to the rack", source, name, rack)
		}
	}
	// Two names of one zone must not give it two hosts.
	settings.AdvertiseByZone = nil
	for _, zone := range slices.Sorted(maps.Keys(o.proxy.Settings.AdvertiseByZone)) {
		if err := putOnce(&settings.AdvertiseByZone, policy.Rack(zone), o.proxy.Settings.AdvertiseByZone[zone]); err != nil {
			return settings, fmt.Errorf("%v: %w", o.given["advertise-zone"], err)
		}
	}
	switch racks := racksOf(hostAddrs, policy); {
	case policy.OwnZone == "" && len(racks) == 1:
		policy.OwnZone = racks[0]
	case policy.OwnZone == "" && len(racks) > 1:
		o.warn("the rules put this host's addresses in %s, so the proxy has no zone of its own: set --zone", strings.Join(racks, " and "))
	case len(racks) == 1 && racks[0] != policy.OwnRack():
		o.warn("%v is %s, but the rules put this host in %s: if both name one zone, add a --zone-alias", o.given["zone"], policy.OwnZone, racks[0])
	}
	return settings, nil
}

func racksOf(addrs []netip.Addr, policy *routing.Policy) (racks []string) {
	for _, addr := range addrs {
		if block, ok := policy.Rules.Lookup(addr); ok && !addr.IsLoopback() && !addr.IsLinkLocalUnicast() {
			racks = append(racks, policy.Rack(block.Zone))
		}
	}
	slices.Sort(racks)
	return slices.Compact(racks)
}

// maxShadowWarnings keeps one careless catch-all rule from flooding the log.
const maxShadowWarnings = 10

func (o *options) rules() *cidr.Table {
	source := cmp.Or(o.rulesFile, o.given["cidr-blocks"].source)
	match := o.match
	if !o.has("cidr-match") && o.proxy.Backend.Name == routing.AutoMQ {
		match = cidr.Longest
	}
	table := cidr.NewTable(o.blocks, match)
	for i, shadow := range table.Shadowed() {
		if i == maxShadowWarnings {
			o.warn("%s: %d more blocks are shadowed", source, len(table.Shadowed())-i)
			break
		}
		remedy := "move it up, or set --cidr-match longest"
		if shadow.Block.Prefix == shadow.By.Prefix {
			remedy = "remove one"
		}
		o.warn("%s: shadowed block: %v: %s", source, shadow, remedy)
	}
	return table
}
