package zonerules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes bounds the input. Kubernetes' largest clusters list about a third of it.
const MaxBytes = 256 << 20

const wanted = "give the output of `aws ec2 describe-subnets --output json` or `kubectl get nodes -o json`"

// entry is any object of either listing: a whole answer, a subnet or a node.
type entry struct {
	Subnets   []entry
	NextToken string

	SubnetID, VpcID                      string
	AvailabilityZone, AvailabilityZoneID string
	CidrBlock                            string
	Ipv6CidrBlockAssociationSet          []struct {
		Ipv6CidrBlock      string
		Ipv6CidrBlockState struct{ State string }
	}

	Kind     string
	Items    []entry
	Metadata struct {
		Name                string
		Continue            string
		Labels, Annotations map[string]string
	}
	Spec struct {
		PodCIDR  string
		PodCIDRs []string
	}
	Status struct {
		Addresses  []struct{ Type, Address string }
		Conditions []struct{ Reason string }
	}
}

// inventory is what the input holds.
type inventory struct {
	sites []site
	// zoneless and podless name the nodes with no zone label and with no pod range.
	zoneless, podless []string
	subnets           int
	podRanges         podRanges
}

func readInventory(r io.Reader) (*inventory, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the input is larger than %d MiB", MaxBytes>>20)
	}
	found := &inventory{}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		entries, err := nextDocument(decoder, text)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, describeJSONError(err, text)
		}
		if err := found.add(entries); err != nil {
			return nil, err
		}
	}
	switch {
	case len(found.sites) > 0:
		return found, nil
	case len(found.zoneless) > 0:
		return nil, fmt.Errorf("no node has the label %s, so their zones are unknown", zoneLabel)
	default:
		return nil, errors.New("the input lists no subnets and no nodes: check the region, filters or context, and " + wanted)
	}
}

// nextDocument also takes the bare array that --query or jq leaves.
func nextDocument(decoder *json.Decoder, text []byte) ([]entry, error) {
	entries := make([]entry, 1)
	if bytes.HasPrefix(bytes.TrimSpace(text[decoder.InputOffset():]), []byte("[")) {
		err := decoder.Decode(&entries)
		return entries, err
	}
	return entries, decoder.Decode(&entries[0])
}

func describeJSONError(err error, text []byte) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is cut short: save the whole output again")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n"))
		return fmt.Errorf("line %d is not JSON (%w): %s", line, err, wanted)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s: %s", cmp.Or(mismatch.Field, "an entry"), mismatch.Value, wanted)
	}
	return err
}

func (inv *inventory) add(entries []entry) error {
	for _, e := range entries {
		var err error
		switch {
		case e.NextToken != "" || e.Metadata.Continue != "":
			err = errors.New("the input is one page of a longer list: run the command again with no limit on items")
		case e.Subnets != nil || e.Items != nil:
			err = inv.add(slices.Concat(e.Subnets, e.Items))
		case e.SubnetID != "" || e.AvailabilityZone != "" || e.AvailabilityZoneID != "":
			err = inv.addSubnet(e)
		// The API server leaves the kind off a list's items.
		case e.Kind == "Node" || e.Kind == "" && e.Metadata.Name != "":
			inv.addNode(e)
		case e.Kind != "":
			err = fmt.Errorf("the input holds a %.40q, not nodes: %s", e.Kind, wanted)
		default:
			err = errors.New("the JSON has neither subnets nor nodes: " + wanted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (inv *inventory) addSubnet(e entry) error {
	inv.subnets++
	s := site{
		label: cmp.Or(e.SubnetID, fmt.Sprint("subnet ", inv.subnets)),
		name:  strings.TrimSpace(e.AvailabilityZone),
		id:    strings.TrimSpace(e.AvailabilityZoneID),
	}
	if e.VpcID != "" {
		s.label += " (" + e.VpcID + ")"
	}
	if e.CidrBlock != "" {
		s.blockTexts = append(s.blockTexts, e.CidrBlock)
	}
	for _, a := range e.Ipv6CidrBlockAssociationSet {
		// A block that was given up stays listed, and may be another subnet's by now.
		if state := a.Ipv6CidrBlockState.State; state == "associated" || state == "associating" {
			s.blockTexts = append(s.blockTexts, a.Ipv6CidrBlock)
		}
	}
	switch {
	case s.name == "" && s.id == "":
		return fmt.Errorf("%s has no AvailabilityZone: %s, with all its fields", s.label, wanted)
	case len(s.blockTexts) == 0:
		return fmt.Errorf("%s has no CidrBlock: %s, with all its fields", s.label, wanted)
	}
	inv.sites = append(inv.sites, s)
	return nil
}

const (
	zoneLabel    = "topology.kubernetes.io/zone"
	oldZoneLabel = "failure-domain.beta.kubernetes.io/zone"
	zoneIDLabel  = "topology.k8s.aws/zone-id"
)

func (inv *inventory) addNode(e entry) {
	labels := e.Metadata.Labels
	s := site{label: "node " + e.Metadata.Name, name: cmp.Or(labels[zoneLabel], labels[oldZoneLabel]), id: labels[zoneIDLabel]}
	// AKS labels a node outside any zone "0".
	if s.id == "" && (s.name == "" || s.name == "0") {
		inv.zoneless = append(inv.zoneless, e.Metadata.Name)
		return
	}
	s.blockTexts = e.Spec.PodCIDRs
	if e.Spec.PodCIDR != "" {
		s.blockTexts = append(s.blockTexts, e.Spec.PodCIDR)
	}
	if len(s.blockTexts) == 0 {
		inv.podless = append(inv.podless, e.Metadata.Name)
	} else {
		inv.podRanges.add(e)
	}
	// Pods on the host's network, and traffic that leaves through SNAT, have the node's address.
	for _, a := range e.Status.Addresses {
		if a.Type == "InternalIP" {
			s.blockTexts = append(s.blockTexts, a.Address)
		}
	}
	inv.sites = append(inv.sites, s)
}

func (inv *inventory) warnings() []string {
	var warnings []string
	if len(inv.zoneless) > 0 {
		warnings = append(warnings, fmt.Sprintf("left out for want of a zone in the label %s: %s", zoneLabel, someOf(inv.zoneless)))
	}
	if len(inv.podless) > 0 && inv.subnets == 0 {
		warnings = append(warnings, fmt.Sprintf("the rules miss the pods of nodes with no podCIDR: %s. On EKS, pods take their addresses from subnets: use `aws ec2 describe-subnets`",
			someOf(inv.podless)))
	}
	return append(warnings, inv.podRanges.warnings()...)
}

func someOf(nodes []string) string {
	if len(nodes) == 1 {
		return nodes[0]
	}
	return fmt.Sprintf("%s and %d more", nodes[0], len(nodes)-1)
}
