package demo

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func printSetup(out io.Writer, s *stage) {
	fmt.Fprintf(out, "Started an in-process Kafka (kfake) with a broker in each of %d zones, and a proxy in each.\n", len(s.zones))
	for _, z := range s.zones {
		fmt.Fprintf(out, "  %s@%s\n", z.name, z.block)
	}
	fmt.Fprintln(out, "Each zone has franz-go producers and consumers, and none of them is told its zone.")
	fmt.Fprintf(out, "The records have no key. All producers have client.rack=%[1]s, and the proxies local-rack=%[1]s.\n", localRack)
}

func printResult(out io.Writer, counted []tally, records int64) error {
	table := tabwriter.NewWriter(out, 0, 0, 4, ' ', 0)
	fmt.Fprintln(table, "Bytes that cross zones\tdirect\tthrough zoneproxy")
	for _, row := range []struct {
		title string
		key   kmsg.Key
	}{{"consumers", kmsg.Fetch}, {"producers", kmsg.Produce}} {
		var direct, proxied tally
		for _, c := range counted {
			sum := &direct
			if c.via != nil {
				sum = &proxied
			}
			if c.key == row.key {
				sum.local, sum.crossed = sum.local+c.local, sum.crossed+c.crossed
			}
		}
		if direct.local+direct.crossed == 0 || proxied.local+proxied.crossed == 0 {
			return fmt.Errorf("the %s moved no bytes while they were measured", row.title)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", row.title, direct, proxied)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nEvery consumer read all %d records, once each and in order.\n", records)
	return err
}

func (t tally) String() string {
	return fmt.Sprintf("%.1f%% of %.0f MiB", 100*t.share(), float64(t.local+t.crossed)/(1<<20))
}
