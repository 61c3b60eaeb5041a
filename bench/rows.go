package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zoneproxy/zoneproxy/bench/internal/load"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// The groups of rows.
const (
	groupPlain     = "plain"
	groupTLS       = "tls"
	groupLatency   = "latency"
	groupUntuned   = "untuned"
	groupAutoMQ    = "automq"
	groupRouted    = "routed"
	groupRouted2   = "routed2"
	groupChurn     = "churn"
	groupRules     = "rules"
	groupOverrides = "overrides"
	groupMetadata  = "metadata"
	groupIdle      = "idle"
	groupSessions  = "sessions"
	groupGroups    = "groups"
	groupLeaders   = "leaders"
	groupCounted   = "counted"
	groupOperator  = "operator"
)

// row is one workload, and what it is run against.
type row struct {
	name, group string
	load.Workload
	// batchBytes is the size of each partition's record batch.
	batchBytes        int
	topics            int
	blocks, overrides int
	tls, autoMQ       bool
	// followers counts the sources of a routed row, and like names the row that moves the same records by hints, or with no counting.
	followers int32
	like      string
	// classicalKeys keeps the client from offering a post-quantum key exchange.
	classicalKeys bool
	// flags are further ones for zoneproxy.
	flags []string
	// page, unless zero, is asked for after so many clients have come. With checks, the check command is run.
	page    page
	clients int
	checks  bool
}

type page struct{ path, mustHave string }

const partitionsPerTopic = 100

// zoneproxyOnly is set for features that the other targets lack.
func (r row) zoneproxyOnly() bool {
	return r.autoMQ || r.blocks > 0 || r.overrides > 0 || r.flags != nil || r.group == groupOperator
}

// recordBytes counts the records that one request moves.
func (r row) recordBytes() int {
	switch r.Kind {
	case load.Produce:
		return r.batchBytes
	case load.Fetch, load.Routed:
		return r.batchBytes * int(r.Partitions)
	default:
		return 0
	}
}

func produce(group, size string, batchBytes, connections, inFlight int) row {
	return row{
		name: fmt.Sprintf("produce-%s-%dx%d", size, connections, inFlight), group: group, batchBytes: batchBytes,
		Kind: load.Produce, Connections: connections, InFlight: inFlight,
	}
}

func fetch(group, size string, partitions int32, batchBytes, connections int) row {
	return row{
		name: fmt.Sprintf("fetch-%s-%dx1", size, connections), group: group, batchBytes: batchBytes,
		Kind: load.Fetch, Connections: connections, InFlight: 1, Partitions: partitions,
	}
}

// in gives a variant of r, named for its group.
func (r row) in(group string) row {
	r.name, r.group = group+"-"+r.name, group
	r.tls, r.autoMQ = group == groupTLS, group == groupAutoMQ
	return r
}

// routed gives a fetch row's variant in which the proxy reads from so many followers.
func (r row) routed(group string, followers int32) row {
	r.name, r.group, r.like, r.Kind, r.followers = group+"-"+r.name, group, r.name, load.Routed, followers
	return r
}

// counted gives a row's variant in which bytes are counted by name.
func (r row) counted() row {
	r.name, r.group, r.like, r.flags = groupCounted+"-"+r.name, groupCounted, r.name, []string{"--count-by", "topic,group,user"}
	return r
}

func churn(name, group string, blocks int, tls bool) row {
	return row{
		name: name, group: group, batchBytes: 200, blocks: blocks, tls: tls,
		Kind: load.Churn, Connections: 8, InFlight: 1,
	}
}

func overridden(overrides int) row {
	r := churn(fmt.Sprint("overrides-", overrides), groupOverrides, 0, false)
	r.overrides = overrides
	return r
}

func metadata(partitions int) row {
	return row{
		name: fmt.Sprint("metadata-", partitions), group: groupMetadata, topics: partitions / partitionsPerTopic,
		Kind: load.Metadata, Connections: 1, InFlight: 1,
	}
}

func classicalChurn() row {
	r := churn("churn-tls-x25519", groupChurn, 0, true)
	r.classicalKeys = true
	return r
}

// repeated is one small request at a time on each of a few connections.
func repeated(name, group string, kind load.Kind, partitions int32) row {
	return row{name: fmt.Sprint(name, "-", partitions), group: group, batchBytes: kib, Kind: kind, Connections: 8, InFlight: 1, Partitions: partitions}
}

func sessionRows(partitions int32) []row {
	routed := repeated("routed-session", groupSessions, load.RoutedInSession, partitions)
	routed.followers = 1
	return []row{repeated("session", groupSessions, load.InSession, partitions), routed}
}

func groupRows(size int32) []row {
	join := repeated("join", groupGroups, load.Join, size)
	join.topics, join.Partitions = int(size), 0
	return []row{repeated("commit", groupGroups, load.Commit, size), join}
}

func leaderRows(partitions int) (rows []row) {
	for _, flags := range [][]string{{"keyless", "--keyless-topics", "*"}, {"leaderless", "--backend", "leaderless"}} {
		r := metadata(partitions)
		r.name, r.group, r.Kind, r.flags = flags[0]+"-"+r.name, groupLeaders, load.ProducersMetadata, flags[1:]
		rows = append(rows, r)
	}
	return rows
}

func operatorRows(clients, partitions int) []row {
	return []row{
		{name: fmt.Sprint("scrape-", clients), group: groupOperator, clients: clients, page: page{"/metrics", "zoneproxy_cross_zone"}},
		{name: fmt.Sprint("status-", clients), group: groupOperator, clients: clients, page: page{"/api/status", `"service-`}},
		{name: fmt.Sprint("check-", partitions), group: groupOperator, topics: partitions / partitionsPerTopic, checks: true},
	}
}

func idle(connections int) row {
	r := fetch(groupIdle, "", 1, kib, connections)
	r.name, r.Kind = fmt.Sprint("idle-", connections), load.Idle
	return r
}

func allRows() []row {
	plain := []row{
		produce(groupPlain, "200B", 200, 1, 1),
		produce(groupPlain, "1KiB", kib, 16, 5),
		produce(groupPlain, "16KiB", 16*kib, 16, 5),
		produce(groupPlain, "1MiB", mib, 4, 2),
		fetch(groupPlain, "1KiB", 1, kib, 32),
		fetch(groupPlain, "64x4KiB", 64, 4*kib, 8),
		fetch(groupPlain, "1MiB", 1, mib, 4),
	}
	rows := slices.Clone(plain)
	for _, r := range plain {
		rows = append(rows, r.in(groupTLS))
	}
	for _, r := range slices.Clone(rows) {
		if r.Kind == load.Fetch {
			rows = append(rows, r.routed(groupRouted, 1), r.routed(groupRouted2, 2))
		}
	}
	rows = append(rows,
		fetch(groupLatency, "1KiB", 1, kib, 1),
		produce(groupUntuned, "5kB", 5_000, 6, 3),
		produce(groupUntuned, "70kB", 70_000, 8, 2),
		produce(groupUntuned, "300kB", 300_000, 3, 5),
		fetch(groupUntuned, "90x150B", 90, 150, 12),
		fetch(groupUntuned, "12x40kB", 12, 40_000, 6),
		fetch(groupUntuned, "5x700kB", 5, 700_000, 2),
		plain[1].counted(), plain[3].counted(), plain[4].counted(), plain[5].counted(),
		plain[1].in(groupAutoMQ), plain[3].in(groupAutoMQ), plain[4].in(groupAutoMQ),
		churn("churn", groupChurn, 0, false), churn("churn-tls", groupChurn, 0, true), classicalChurn(),
		churn("rules-1000", groupRules, 1_000, false), churn("rules-10000", groupRules, 10_000, false),
		overridden(20_000),
		metadata(10_000), metadata(100_000),
		idle(500), idle(5_000),
		repeated("heartbeat", groupGroups, load.Heartbeat, 1),
	)
	return slices.Concat(rows, groupRows(2), groupRows(2_000), sessionRows(20), sessionRows(2_000),
		leaderRows(100), leaderRows(100_000), operatorRows(200, 1_000), operatorRows(20_000, 100_000))
}

func rowsIn(group string) []row {
	return slices.DeleteFunc(allRows(), func(r row) bool { return r.group != group })
}

func chooseRows(patterns string) ([]row, error) {
	return choose(allRows(), patterns, func(r row) []string { return []string{r.name, r.group} })
}

// choose keeps the items of which some name matches one of the comma-separated
// patterns. A pattern that matches nothing is an error.
func choose[T any](items []T, patterns string, names func(T) []string) ([]T, error) {
	matches := func(item T, pattern string) bool {
		return slices.ContainsFunc(names(item), func(name string) bool {
			ok, err := path.Match(strings.TrimSpace(pattern), name)
			return ok && err == nil
		})
	}
	list := strings.Split(patterns, ",")
	for _, pattern := range list {
		if !slices.ContainsFunc(items, func(item T) bool { return matches(item, pattern) }) {
			var known []string
			for _, item := range items {
				known = append(known, names(item)...)
			}
			slices.Sort(known)
			return nil, fmt.Errorf("%q matches none of %s", pattern, strings.Join(slices.Compact(known), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return !slices.ContainsFunc(list, func(pattern string) bool { return matches(item, pattern) })
	}), nil
}
