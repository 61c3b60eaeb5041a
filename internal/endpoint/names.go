package endpoint

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxNameForms bounds the advertised names that stay valid across reloads.
const maxNameForms = 64

// Names holds the hosts that clients are told to dial, each of which may have {zone} and {id} in it. It never changes.
type Names struct {
	usual  string
	byZone map[string]string
	// forms match every broker name ever advertised, since clients keep them.
	forms []*regexp.Regexp
}

// NewNames takes the usual host, those of single zones, and the Names that it replaces, which may be nil.
func NewNames(usual string, byZone map[string]string, previous *Names) *Names {
	n := &Names{usual: usual, byZone: byZone}
	variables := strings.NewReplacer(`\{id\}`, `(\d+)`, `\{zone\}`, `.+`)
	for _, host := range slices.AppendSeq([]string{usual}, maps.Values(byZone)) {
		if strings.Contains(host, "{id}") {
			n.addForm(regexp.MustCompile(`(?i)^` + variables.Replace(regexp.QuoteMeta(strings.ToValidUTF8(host, ""))) + `$`))
		}
	}
	if previous != nil {
		for _, form := range previous.forms[:min(len(previous.forms), maxNameForms)] {
			n.addForm(form)
		}
	}
	return n
}

func (n *Names) addForm(form *regexp.Regexp) {
	if !slices.ContainsFunc(n.forms, func(f *regexp.Regexp) bool { return f.String() == form.String() }) {
		n.forms = append(n.forms, form)
	}
}

// Host gives a broker's host for a client in zone, with spareZone in the name if zone is unknown.
// It gives "" if the client is to keep the name or address that it dialled.
func (n *Names) Host(id int32, zone, spareZone string) string {
	template, zone := n.template(zone), cmp.Or(zone, spareZone)
	if zone == "" && strings.Contains(template, "{zone}") {
		return ""
	}
	return strings.ReplaceAll(strings.ReplaceAll(template, "{zone}", zone), "{id}", strconv.Itoa(int(id)))
}

// NeedsID reports whether a client in zone is given another host for each broker.
func (n *Names) NeedsID(zone string) bool { return strings.Contains(n.template(zone), "{id}") }

func (n *Names) template(zone string) string { return cmp.Or(n.byZone[zone], n.usual) }

// Endpoint finds the broker in a TLS server name.
func (n *Names) Endpoint(serverName string) (Endpoint, bool) {
	for _, form := range n.forms {
		if m := form.FindStringSubmatch(serverName); m != nil {
			id, err := strconv.ParseInt(m[1], 10, 32)
			return Endpoint{kind: byID, number: int32(id)}, err == nil
		}
	}
	return Bootstrap, false
}

// CheckHost reports what is wrong with a host for Names.
func (l *Layout) CheckHost(host string) error {
	bare := strings.NewReplacer("{id}", "", "{zone}", "").Replace(host)
	_, notIP := netip.ParseAddr(bare)
	switch {
	case notIP != nil && strings.ContainsAny(bare, "{}:/ "):
		return fmt.Errorf("%q must be a host with no port, and its only variables are {zone} and {id}", host)
	case l.ByName && !strings.Contains(host, "{id}"):
		return fmt.Errorf("%q needs {id}, because sni-routing tells brokers apart by name", host)
	}
	return nil
}
