// Package zonenet runs three zones as network namespaces, joined by links whose bytes the kernel counts.
//
// The namespaces have no name and no route to the host, and end with the test process. They need root.
package zonenet

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// Rules maps each zone's addresses to it, as --cidr-blocks takes them.
const Rules = "use1-az1@10.1.0.0/16<>use1-az2@10.2.0.0/16<>use1-az3@10.3.0.0/16"

// A Network is the three zones.
type Network struct {
	Zones []*Zone

	hostsFile, nsswitchFile string

	mu    sync.Mutex
	names map[string]string
}

// machinesFrom is the third octet at which a zone's own addresses end and its machines' begin.
const machinesFrom = 128

// A Zone is 10.N.0.0/16. Its namespace has the lower half, and routes for its machines.
type Zone struct {
	*Machine
	Name harness.Zone

	number    int
	addresses atomic.Int32
}

// Start makes the zones and links each to the others.
func Start(t testing.TB) *Network {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("network namespaces need root: run this set with sudo")
	}
	dir := t.TempDir()
	self, err := os.Hostname()
	harness.Must(t, "reading the host name", err)
	n := &Network{hostsFile: filepath.Join(dir, "hosts"), names: map[string]string{self: "127.0.0.1"}}
	n.Point(t, "localhost", "127.0.0.1")
	n.nsswitchFile = harness.WriteFile(t, filepath.Join(dir, "nsswitch.conf"), "hosts: files\n")
	for i, name := range harness.Zones() {
		z := &Zone{Name: name, number: i + 1}
		z.Machine = n.newMachine(t, z.address(0, 1))
		n.Zones = append(n.Zones, z)
	}
	for i, z := range n.Zones {
		for _, later := range n.Zones[i+1:] {
			z.Run(t, "", "ip", "link", "add", later.link(), "type", "veth", "peer", "name", z.link(), "netns", strconv.Itoa(later.holder.PID()))
		}
		z.configure(t)
	}
	return n
}

func (z *Zone) configure(t testing.TB) {
	t.Helper()
	var commands strings.Builder
	for _, other := range z.others() {
		fmt.Fprintf(&commands, "address add %[1]s/32 dev %[2]s\nlink set %[2]s up\nroute add %[3]s via %[4]s dev %[2]s onlink\n",
			z.Address, other.link(), other.Block(), other.Address)
	}
	fmt.Fprintf(&commands, "route add local %s/17 dev lo src %s\n", z.address(0, 0), z.Address)
	z.Run(t, commands.String(), "ip", "-batch", "-")
	z.Run(t, countingRules, "nft", "-f", "-")
	z.Run(t, "", "sysctl", "-w", "net.ipv4.ip_forward=1")
}

// link names the interface that leads to this zone.
func (z *Zone) link() string { return fmt.Sprintf("zone%d", z.number) }

func (z *Zone) others() []*Zone {
	return slices.Concat(z.network.Zones[z.number:], z.network.Zones[:z.number-1])
}

// Block is the zone's addresses.
func (z *Zone) Block() string { return z.address(0, 0) + "/16" }

func (z *Zone) address(third, fourth int) string {
	return fmt.Sprintf("10.%d.%d.%d", z.number, third, fourth)
}

// NewHost returns an unused address of the zone's own namespace.
func (z *Zone) NewHost() string { return z.newAddress(1) }

func (z *Zone) newAddress(firstThird int) string {
	n := int(z.addresses.Add(1))
	return z.address(firstThird+n/250, 1+n%250)
}

// Point makes a name resolve to an address, in every zone.
func (n *Network) Point(t testing.TB, name, address string) {
	t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[name] = address
	var hosts strings.Builder
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		fmt.Fprintf(&hosts, "%-15s %s\n", n.names[name], name)
	}
	// The file is mounted, so it cannot be replaced. It never shrinks, so no lookup need find it empty.
	file, err := os.OpenFile(n.hostsFile, os.O_WRONLY|os.O_CREATE, 0o644)
	harness.Must(t, "opening the hosts file", err)
	defer file.Close()
	_, err = file.WriteString(hosts.String())
	harness.Must(t, "writing the hosts file", err)
}

// resolve stands in for Go's resolver, which would use the host's files and network.
func (n *Network) resolve(address string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if known, ok := n.names[host]; ok {
		host = known
	}
	target, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil {
		return target, &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}}
	}
	return target, nil
}
