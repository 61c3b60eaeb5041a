// Package zonerules writes zone rules from what a cloud says of its network: the
// JSON of `aws ec2 describe-subnets` or of `kubectl get nodes -o json`.
package zonerules

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zoneproxy/zoneproxy/cidr"
)

// Naming says which of a zone's two names the brokers have as their rack.
type Naming string

// The namings.
const (
	// Auto is IDs if every zone has one, and otherwise Names.
	Auto Naming = "auto"
	// IDs such as use1-az4 are what MSK and Aiven use.
	IDs Naming = "id"
	// Names such as us-east-1a are what Kubernetes' zone label holds.
	Names Naming = "name"
)

// Rules are address blocks by zone.
type Rules struct {
	// Blocks are sorted, and none overlaps another.
	Blocks map[string][]netip.Prefix
	// Aliases maps each zone's other name to the one in Blocks.
	Aliases map[string]string
	// Warnings say what the rules leave out, or may have wrong.
	Warnings []string
}

// site is one subnet or node.
type site struct {
	label      string
	name, id   string
	blockTexts []string
}

// Read makes rules from one or more JSON documents.
func Read(r io.Reader, naming Naming) (Rules, error) {
	if !slices.Contains([]Naming{Auto, IDs, Names}, naming) {
		return Rules{}, fmt.Errorf("racks: %q is not auto, id or name", naming)
	}
	found, err := readInventory(r)
	if err != nil {
		return Rules{}, err
	}
	zones, err := nameZones(found.sites, naming)
	if err != nil {
		return Rules{}, err
	}
	blocks, err := zones.blocks(found.sites)
	if err != nil {
		return Rules{}, err
	}
	return Rules{Blocks: blocks, Aliases: zones.aliases, Warnings: found.warnings()}, nil
}

// zoneNames gives each site the name that brokers use.
type zoneNames struct {
	aliases map[string]string
	useIDs  bool
}

func nameZones(sites []site, naming Naming) (zoneNames, error) {
	idOf, nameOf := map[string]string{}, map[string]string{}
	for _, s := range sites {
		if s.name == "" || s.id == "" || s.name == s.id {
			continue
		}
		if id, name := cmp.Or(idOf[s.name], s.id), cmp.Or(nameOf[s.id], s.name); id != s.id || name != s.name {
			return zoneNames{}, fmt.Errorf("%s has %s as %s, but an earlier entry has %s as %s: zone names differ between AWS accounts, so list one account at a time",
				s.label, s.name, s.id, name, id)
		}
		idOf[s.name], nameOf[s.id] = s.id, s.name
	}
	byID, byName := zoneNames{idOf, true}, zoneNames{nameOf, false}
	switch noID := slices.IndexFunc(sites, func(s site) bool { return byID.of(s) == "" }); {
	case naming == IDs && noID >= 0:
		return zoneNames{}, fmt.Errorf("%s has no zone id: use --racks name", sites[noID].label)
	case naming != Names && noID < 0:
		return byID, nil
	}
	if i := slices.IndexFunc(sites, func(s site) bool { return byName.of(s) == "" }); i >= 0 {
		return zoneNames{}, fmt.Errorf("%s has a zone id but no zone name: use --racks id, with a list in which every entry has one", sites[i].label)
	}
	return byName, nil
}

func (z zoneNames) of(s site) string {
	if z.useIDs {
		return cmp.Or(s.id, z.aliases[s.name])
	}
	return cmp.Or(s.name, z.aliases[s.id])
}

func (z zoneNames) blocks(sites []site) (map[string][]netip.Prefix, error) {
	type owned struct {
		prefix      netip.Prefix
		zone, label string
	}
	var all []owned
	for _, s := range sites {
		if err := cidr.CheckZone(z.of(s)); err != nil {
			return nil, fmt.Errorf("%s: %w", s.label, err)
		}
		for _, text := range s.blockTexts {
			prefix, err := cidr.ParsePrefix(strings.TrimSpace(text))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.label, err)
			}
			all = append(all, owned{prefix, z.of(s), s.label})
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no subnet or node in the input has an address")
	}
	// In this order a block comes before those inside it.
	slices.SortStableFunc(all, func(a, b owned) int {
		return cmp.Or(a.prefix.Addr().Compare(b.prefix.Addr()), a.prefix.Bits()-b.prefix.Bits())
	})
	blocks := map[string][]netip.Prefix{}
	var outer owned
	for _, b := range all {
		if !outer.prefix.Overlaps(b.prefix) {
			outer = b
			blocks[b.zone] = append(blocks[b.zone], b.prefix)
		} else if outer.zone != b.zone {
			return nil, fmt.Errorf("%s of %s in %s overlaps %s of %s in %s: list only networks that can reach each other, as with --filters Name=vpc-id,Values=ID",
				b.prefix, b.label, b.zone, outer.prefix, outer.label, outer.zone)
		}
	}
	return blocks, nil
}

// Lines gives one rule for each zone, as zone@cidr,cidr.
func (r Rules) Lines() []string {
	var lines []string
	for _, zone := range slices.Sorted(maps.Keys(r.Blocks)) {
		texts := make([]string, len(r.Blocks[zone]))
		for i, prefix := range r.Blocks[zone] {
			texts[i] = prefix.String()
		}
		lines = append(lines, zone+"@"+strings.Join(texts, ","))
	}
	return lines
}

// WriteConfig writes the rules and aliases as settings, which --config and --cidr-blocks-file both read.
func (r Rules) WriteConfig(w io.Writer) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(struct {
		Blocks  string            `yaml:"cidr-blocks"`
		Aliases map[string]string `yaml:"zone-alias,omitempty"`
	}{strings.Join(r.Lines(), "\n") + "\n", r.Aliases}), encoder.Close())
}
