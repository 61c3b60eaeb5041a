package estimate

import (
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// reader is a group's member in its place. The zero value is a consumer of which only commits are seen.
type reader struct {
	watch.Member
	Place
}

// readers are one group's members.
type readers struct {
	all    []*reader
	owners map[*watch.Partition]*reader
}

func (e *estimator) readersOf(group *watch.Group) readers {
	rs := readers{owners: map[*watch.Partition]*reader{}}
	for _, member := range group.Members {
		r := &reader{member, e.Locate(member)}
		rs.all = append(rs.all, r)
		for _, p := range member.Partitions {
			rs.owners[p] = r
		}
	}
	return rs
}

// shareZone reports whether one client.rack would be right for all.
func (rs readers) shareZone() bool {
	return len(rs.all) > 0 && !slices.ContainsFunc(rs.all, func(r *reader) bool { return r.Zone == "" || r.Zone != rs.all[0].Zone })
}

// paces gives each partition that the group holds or commits in, and how fast it is read.
func (e *estimator) paces(group *watch.Group, rs readers) map[*watch.Partition]bounds {
	paces, committed := map[*watch.Partition]bounds{}, false
	add := func(p *watch.Partition) {
		recordBytes, billed := e.recordBytes[p]
		pace := group.Cursors[p].Pace(&p.Log, recordBytes, group.Active && rs.owners[p] != nil)
		if !billed || pace.High == 0 {
			return
		}
		paces[p], committed = bounds{pace.Low, pace.Likely, pace.High}, committed || pace.Committed
		if pace.UnevenBacklog {
			e.doubts.add(UnevenBacklog, group.Name)
		}
	}
	for p := range group.Cursors {
		add(p)
	}
	for p := range rs.owners {
		if group.Cursors[p] == nil {
			add(p)
		}
	}
	if len(paces) > 0 && !committed {
		e.doubts.add(NoCommits, group.Name)
	}
	return paces
}

// addGroup bills a group's reads, and what steering would take off them.
func (e *estimator) addGroup(group *watch.Group) {
	sum, rs := &traffic{}, e.readersOf(group)
	e.groups[group] = sum
	oneRackFits, reassigned := rs.shareZone(), e.zones.reassign(rs)
	for p, pace := range e.paces(group, rs) {
		r := rs.owners[p]
		if r == nil {
			r = &reader{}
		}
		e.doubtReader(group, r, p)
		crossed, saved := e.shares(r, p)
		var read traffic
		if r.Zone != "" && (r.Rack == r.Zone || oneRackFits) {
			read.bySelector = pace.likely * saved.likely
		}
		if zone, moved := reassigned[p]; moved {
			remaining := 1.0
			if e.zones.serves(p, zone) {
				remaining = 0
			}
			saved.high = max(saved.high, crossed.high-remaining)
			// By default, only the range assignor heeds racks in the libraries that use it.
			if group.Protocol == watch.Classic && group.Assignor == "range" {
				saved.likely = crossed.likely - remaining
				e.doubts.add(Reassigned, group.Name)
			}
		}
		read.reads, read.savable = pace.times(crossed), pace.times(saved)
		sum.add(read)
		e.topics[p.Topic].add(read)
	}
}

func (e *estimator) doubtReader(group *watch.Group, r *reader, p *watch.Partition) {
	switch {
	case len(r.Partitions) == 0:
		e.doubts.add(NoMembers, group.Name)
	case r.Zone == "":
		e.doubts.add(UnknownZone, group.Name)
	case r.optsOutOf(p.Topic.Name):
		e.doubts.add(OptedOut, group.Name)
	}
	if e.unsized[p.Topic] {
		e.doubts.add(GuessedRecordSize, p.Topic.Name)
	}
}

// shares gives the part of a reader's bytes from a partition that crosses now, and the part that a follower would keep local.
func (e *estimator) shares(r *reader, p *watch.Partition) (crossed, saved bounds) {
	if r.Zone != "" {
		return e.sharesIn(r.Zone, r, p)
	}
	crossed.high = 1
	for _, zone := range e.zones.names {
		crossedThere, savedThere := e.sharesIn(zone, r, p)
		crossed.likely += crossedThere.likely / float64(len(e.zones.names))
		saved.likely += savedThere.likely / float64(len(e.zones.names))
		saved.high = max(saved.high, savedThere.high)
	}
	return crossed, saved
}

func (e *estimator) sharesIn(zone string, r *reader, p *watch.Partition) (crossed, saved bounds) {
	source, local := e.zones.racks[p.Leader], e.zones.serves(p, zone)
	if e.window.Selector == watch.SelectorByRack && e.zones.serves(p, r.Rack) {
		source = r.Rack
	}
	crossed = e.zones.crossing(zone, source)
	if mayReadFollower := e.window.Selector != watch.SelectorOff && (!r.TellsRack || r.Rack == zone); mayReadFollower && local {
		crossed.low = 0
	}
	if local && !r.optsOutOf(p.Topic.Name) {
		saved = crossed
	}
	return crossed, saved
}
