// The application for franz-go.
package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app/golang/script"
)

type application struct {
	client *kgo.Client

	mu       sync.Mutex
	assigned []int32
	pausing  bool
}

func main() {
	a := &application{pausing: script.Setting("app.paused") != ""}
	var err error
	group := script.Setting("group.id")
	a.client, err = kgo.NewClient(slices.Concat(options(), a.groupOptions(group))...)
	script.Must(err)
	if group == "" {
		a.onAssigned(context.Background(), a.client, only(a.partitions()))
		a.client.AddConsumeTopics(script.Topic())
	}
	for commands := script.Commands(); ; {
		select {
		case command, open := <-commands:
			if !open {
				a.client.Close()
				return
			}
			a.apply(command)
			command.Applied()
		default:
			a.poll()
		}
	}
}

func options() []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(script.Seeds()...), kgo.Dialer(script.Dialer().DialContext),
		kgo.ClientID(script.Setting("client.id")), kgo.Rack(script.Setting("client.rack")),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
		kgo.ConsumeResetOffset(map[string]kgo.Offset{
			"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd(), "none": kgo.NoResetOffset(),
		}[script.Setting("auto.offset.reset")]),
	}
	if script.Setting("isolation.level") == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if age := script.Duration("metadata.max.age.ms"); age != 0 {
		options = append(options, kgo.MetadataMaxAge(age), kgo.MetadataMinAge(min(age, 5*time.Second)))
	}
	if wait := script.Duration("fetch.max.wait.ms"); wait != 0 {
		options = append(options, kgo.FetchMaxWait(wait))
	}
	if size := script.Number("max.partition.fetch.bytes"); size != 0 {
		options = append(options, kgo.FetchMaxPartitionBytes(size))
	}
	if user := script.Setting("app.user"); user != "" {
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: script.Setting("app.password")}.AsSha256Mechanism()))
	}
	return options
}

func (a *application) groupOptions(group string) []kgo.Opt {
	if group == "" {
		return nil
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(script.Topic()),
		kgo.OnPartitionsAssigned(a.onAssigned), kgo.OnPartitionsRevoked(a.onRevoked), kgo.OnPartitionsLost(a.onLost),
	}
	if balancer, chosen := map[string]kgo.GroupBalancer{
		"range": kgo.RangeBalancer(), "roundrobin": kgo.RoundRobinBalancer(),
		"sticky": kgo.StickyBalancer(), "cooperative-sticky": kgo.CooperativeStickyBalancer(),
	}[script.Setting("app.assignor")]; chosen {
		options = append(options, kgo.Balancers(balancer))
	}
	for key, option := range map[string]func(time.Duration) kgo.GroupOpt{
		"auto.commit.interval.ms": kgo.AutoCommitInterval,
		"session.timeout.ms":      kgo.SessionTimeout,
		"heartbeat.interval.ms":   kgo.HeartbeatInterval,
	} {
		if d := script.Duration(key); d != 0 {
			options = append(options, option(d))
		}
	}
	return options
}

func only(partitions []int32) map[string][]int32 {
	return map[string][]int32{script.Topic(): partitions}
}

func (a *application) partitions() (partitions []int32) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(script.Topic())}}
	response, err := request.RequestWith(context.Background(), a.client)
	script.Must(err)
	script.Must(kerr.ErrorForCode(response.Topics[0].ErrorCode))
	for _, p := range response.Topics[0].Partitions {
		partitions = append(partitions, p.Partition)
	}
	return partitions
}

func (a *application) onAssigned(_ context.Context, client *kgo.Client, gained map[string][]int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pausing {
		client.PauseFetchPartitions(gained)
	}
	a.assigned = append(a.assigned, gained[script.Topic()]...)
	script.Assigned(gained[script.Topic()])
}

// onRevoked replaces the library's own, and so must commit.
func (a *application) onRevoked(ctx context.Context, client *kgo.Client, lost map[string][]int32) {
	script.Report(client.CommitUncommittedOffsets(ctx))
	a.onLost(ctx, client, lost)
}

func (a *application) onLost(_ context.Context, client *kgo.Client, lost map[string][]int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// As with other libraries, a pause ends with the assignment.
	client.ResumeFetchPartitions(lost)
	a.assigned = slices.DeleteFunc(a.assigned, func(p int32) bool { return slices.Contains(lost[script.Topic()], p) })
	script.Revoked(lost[script.Topic()])
}

func (a *application) poll() {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	a.client.PollFetches(ctx).EachPartition(func(p kgo.FetchTopicPartition) {
		for _, r := range p.Records {
			script.Record(r.Partition, r.Offset, r.Value, p.HighWatermark)
		}
		if pollTimedOut := p.Topic == "" && errors.Is(p.Err, context.DeadlineExceeded); !pollTimedOut {
			script.Report(p.Err)
		}
	})
}

func (a *application) apply(command script.Command) {
	a.mu.Lock()
	partitions := slices.Clone(command.PartitionsOr(a.assigned))
	a.pausing = a.pausing && command.Verb != script.Resume
	a.mu.Unlock()
	switch command.Verb {
	case script.Seek:
		script.Report(a.seek(partitions, command.Timestamp))
	case script.Pause:
		a.client.PauseFetchPartitions(only(partitions))
	case script.Resume:
		a.client.ResumeFetchPartitions(only(partitions))
	}
}

func (a *application) seek(partitions []int32, timestamp int64) error {
	offsets := map[int32]kgo.EpochOffset{}
	for _, partition := range partitions {
		offset, err := script.Offset(timestamp, func(timestamp int64) (int64, error) { return a.listOffset(partition, timestamp) })
		if err != nil {
			return err
		}
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	a.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{script.Topic(): offsets})
	return nil
}

func (a *application) listOffset(partition int32, timestamp int64) (int64, error) {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: script.Topic(), Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(context.Background(), a.client)
	if err != nil {
		return 0, err
	}
	found := response.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}
