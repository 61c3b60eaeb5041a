package twins

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// kcatEnds runs a real tool that exits at the first end that it is shown.
func (s site) kcatEnds(t *testing.T) {
	for _, kcat := range []harness.Kcat{{}, {SystemLibrary: true}} {
		for _, variant := range endVariants() {
			s.parallel(t, kcat.String()+"/"+variant.name, func(t *testing.T) {
				tr := s.newTrial(t, app.Library{Name: kcat.String(), Hinted: !kcat.SystemLibrary})
				tr.createTopic(tr.ledElsewhere(2))
				variant.prepare(tr.topic)
				for range endRounds {
					writeAndDump(tr, kcat, variant.options)
				}
				tr.requireRoutes()
			})
		}
	}
}

func writeAndDump(tr *trial, kcat harness.Kcat, options app.Options) {
	properties := harness.Properties{"isolation.level": options.IsolationLevel()}
	if options.FetchWait != 0 {
		properties["fetch.wait.max.ms"] = strconv.FormatInt(options.FetchWait.Milliseconds(), 10)
	}
	if options.MaxPartitionFetchBytes != 0 {
		properties["max.partition.fetch.bytes"] = strconv.Itoa(options.MaxPartitionFetchBytes)
	}
	var commands []harness.Command
	for _, tw := range tr.twins {
		client := harness.Client{Bootstrap: tw.bootstrap, Zone: home, ID: tw.id}
		commands = append(commands, kcat.Command(tr.t, client, properties, "-C", "-t", tr.topic.name, "-o", "beginning", "-e", "-f", `%p@%o\n`))
	}

	tr.topic.write(1)
	dumps := map[*twin][]string{}
	for i, tw := range tr.twins {
		dumps[tw] = strings.Fields(commands[i].Output(tr.t))
		slices.SortStableFunc(dumps[tw], func(a, b string) int { return int(a[0]) - int(b[0]) }) // by partition
	}
	if len(dumps[tr.control]) == 0 {
		tr.t.Fatal("the control printed nothing")
	}
	for _, tw := range tr.proxied() {
		if !slices.Equal(dumps[tw], dumps[tr.control]) {
			tr.t.Errorf("the %s twin differs in %s", tw.way, contrast("what it printed", dumps[tw], dumps[tr.control]))
		}
	}
}
