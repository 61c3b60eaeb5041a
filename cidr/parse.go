// Package cidr tells the zone of an IP address from rules in the format of
// AutoMQ's automq.zone.cidr.blocks setting.
package cidr

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Block is one address range of a rule.
type Block struct {
	Zone   string
	Prefix netip.Prefix // host bits cleared, never IPv4-mapped
	Line   int          // line of the text, from 1
	Index  int          // position among its rule's blocks, from 1
}

// String returns the block as a rule of its own.
func (b Block) String() string { return b.Zone + "@" + b.Prefix.String() }

// ParseError is a fault in the rules, with its place.
type ParseError struct {
	Line  int    // from 1
	Zone  string // empty if the fault is outside a rule
	Index int    // the block's position in its rule, or 0 if the fault is not in a block
	Err   error
}

func (e *ParseError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Detail()) }

// Detail is the message without its line, for rules that stand inside other text.
func (e *ParseError) Detail() string {
	if e.Index == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("zone %q, block %d: %v", e.Zone, e.Index, e.Err)
}

func (e *ParseError) Unwrap() error { return e.Err }

const (
	ruleSeparator = "<>"
	ruleForm      = "write zone@cidr,cidr<>zone@cidr"
)

var (
	comment     = regexp.MustCompile(`^\s*!.*|(#|(^|\s)//).*`)
	propertyKey = regexp.MustCompile(`^\s*automq\.zone\.cidr\.blocks\s*[=:\s]`)
	paddedSlash = regexp.MustCompile(`\s*/\s*`)
	// A token is a rule separator, a block separator, a zone with its @, or a word.
	token = regexp.MustCompile(`<\s*>|[,;]|[^\s,;<@]*\s*@|[^\s,;<@]+|<`)
)

// Parse reads rules of the form zone@cidr,cidr<>zone@cidr and returns their
// blocks in written order. A line break can stand for <>, and a line that ends
// in a comma or a backslash goes on in the next. Comments, quotes, spaces,
// spare separators and the property's name in front are ignored. Text with no
// rules gives no blocks. Any error is a *ParseError.
func Parse(text string) ([]Block, error) {
	var p parser
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		p.line++
		if err := p.readLine(line); err != nil {
			return nil, err
		}
	}
	if err := p.endRule(); err != nil {
		return nil, err
	}
	return p.blocks, nil
}

type parser struct {
	blocks   []Block
	line     int
	zone     string // of the open rule
	zoneLine int
	count    int  // blocks in the open rule
	wantMore bool // a block may follow without naming its zone
}

func (p *parser) readLine(line string) error {
	if !utf8.ValidString(comment.ReplaceAllString(line, "")) {
		return &ParseError{Line: p.line, Err: errors.New("the text is not UTF-8")}
	}
	line = strings.TrimSpace(comment.ReplaceAllString(strings.Map(blankDecoration, line), ""))
	line, continued := strings.CutSuffix(line, `\`)
	line = strings.ReplaceAll(propertyKey.ReplaceAllString(line, ""), `\:`, ":")

	tokens := token.FindAllString(paddedSlash.ReplaceAllString(line, "/"), -1)
	for _, tok := range tokens {
		if err := p.readToken(tok); err != nil {
			return err
		}
	}
	if len(tokens) > 0 && !continued && p.count > 0 && tokens[len(tokens)-1] != "," {
		p.wantMore = false
	}
	return nil
}

func (p *parser) readToken(tok string) error {
	switch {
	case tok == ",":
		p.wantMore = p.zone != ""
		return nil
	case tok == ";":
		return nil
	case strings.ReplaceAll(tok, " ", "") == ruleSeparator:
		return p.endRule()
	case strings.HasSuffix(tok, "@"):
		return p.startRule(strings.TrimSpace(strings.TrimSuffix(tok, "@")))
	case !p.wantMore:
		return &ParseError{Line: p.line, Err: fmt.Errorf("%.60q is not part of a rule: %s", tok, ruleForm)}
	}
	p.count++
	prefix, err := ParsePrefix(tok)
	if err != nil {
		return &ParseError{Line: p.line, Zone: p.zone, Index: p.count, Err: err}
	}
	p.blocks = append(p.blocks, Block{Zone: p.zone, Prefix: prefix, Line: p.line, Index: p.count})
	return nil
}

func (p *parser) startRule(zone string) error {
	if err := CheckZone(zone); err != nil {
		return &ParseError{Line: p.line, Err: fmt.Errorf("%w: %s", err, ruleForm)}
	}
	if err := p.endRule(); err != nil {
		return err
	}
	p.zone, p.zoneLine, p.wantMore = zone, p.line, true
	return nil
}

func (p *parser) endRule() error {
	if p.zone != "" && p.count == 0 {
		return &ParseError{Line: p.zoneLine, Zone: p.zone, Err: fmt.Errorf("zone %q has no blocks: %s", p.zone, ruleForm)}
	}
	p.zone, p.count, p.wantMore = "", 0, false
	return nil
}

// blankDecoration turns into a space what editors, shells and kafka-configs.sh
// put around a value: quotes, brackets, and invisible marks such as a BOM.
func blankDecoration(r rune) rune {
	if r == '[' || r == ']' || unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf) {
		return ' '
	}
	return r
}

// gluedBlock finds a block that ran into the next rule's zone for want of a separator.
var gluedBlock = regexp.MustCompile(`^(\d+\.){3}\d+|^[0-9a-fA-F]*:[0-9a-fA-F]*:`)

// CheckZone returns an error if name cannot be the zone of a rule.
func CheckZone(name string) error {
	if name == "" {
		return errors.New("the zone's name is missing")
	}
	if gluedBlock.MatchString(name) {
		return fmt.Errorf("zone name %.60q starts with an address", name)
	}
	for _, r := range name {
		if !unicode.IsGraphic(r) || blankDecoration(r) == ' ' || strings.ContainsRune(`@,;<>=#!\`, r) ||
			r != '-' && unicode.Is(unicode.Dash, r) {
			return fmt.Errorf("zone name %.60q cannot hold %q", name, r)
		}
	}
	return nil
}

// ParsePrefix reads one block. A bare address is a block of one, host bits are
// cleared, and an IPv4-mapped block becomes the IPv4 block that it covers.
func ParsePrefix(s string) (netip.Prefix, error) {
	host, length, hasLength := strings.Cut(s, "/")
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%.60q %s", s, addressFault(host))
	}
	if addr.Zone() != "" {
		return netip.Prefix{}, fmt.Errorf("%.60q names an interface: remove %%%.20s", s, addr.Zone())
	}
	bits := addr.BitLen()
	if hasLength {
		n, err := strconv.ParseUint(length, 10, 8)
		if err != nil || int(n) > bits {
			return netip.Prefix{}, fmt.Errorf("%.60q needs a prefix length from 0 to %d after the slash", s, bits)
		}
		bits = int(n)
	}
	if addr.Is4In6() {
		const mappedBits = 96
		if bits < mappedBits {
			return netip.Prefix{}, fmt.Errorf("%.60q is IPv4-mapped, so its length must be 96 or more: write it as IPv4", s)
		}
		addr, bits = addr.Unmap(), bits-mappedBits
	}
	return netip.PrefixFrom(addr, bits).Masked(), nil
}

// addressFault says why host, which netip refused, is not an address.
func addressFault(host string) string {
	if strings.Contains(host, ":") {
		if _, err := netip.ParseAddrPort(host); err == nil {
			return "has a port: write only the address"
		}
		return "is not a valid IPv6 address"
	}
	if host == "" || strings.Trim(host, "0123456789.") != "" {
		return "is not an address or a CIDR block such as 10.0.0.0/19"
	}
	octets := strings.Split(host, ".")
	if len(octets) != 4 {
		return "needs four octets"
	}
	for _, octet := range octets {
		if len(octet) > 1 && octet[0] == '0' {
			return "has an octet with a leading zero, which some tools read as octal: remove it"
		}
	}
	return "needs each octet to be from 0 to 255"
}
