// The application for Sarama.
package main

import (
	"cmp"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app/golang/script"
)

var strategies = map[string]func() sarama.BalanceStrategy{
	"range":      sarama.NewBalanceStrategyRange,
	"roundrobin": sarama.NewBalanceStrategyRoundRobin,
	"sticky":     sarama.NewBalanceStrategySticky,
}

func main() {
	client, err := sarama.NewClient(script.Seeds(), config())
	script.Must(err)
	if group := script.Setting("group.id"); group != "" {
		readInGroup(client, group)
	} else {
		readAll(client)
	}
	script.Report(client.Close())
}

func config() *sarama.Config {
	c := sarama.NewConfig()
	// 2.8 is the default of recent releases.
	version, err := sarama.ParseKafkaVersion(cmp.Or(script.Setting("app.protocol"), "2.8.0"))
	script.Must(err)
	c.Version = version
	c.ClientID, c.RackID = script.Setting("client.id"), script.Setting("client.rack")
	c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, script.Dialer()
	c.Metadata.RefreshFrequency = cmp.Or(script.Duration("metadata.max.age.ms"), c.Metadata.RefreshFrequency)
	if user := script.Setting("app.user"); user != "" {
		sasl := &c.Net.SASL
		sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, sarama.SASLTypeSCRAMSHA256, user, script.Setting("app.password")
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &login{} }
	}

	consumer := &c.Consumer
	consumer.Return.Errors = true
	consumer.Offsets.Initial = script.InitialTimestamp()
	consumer.Offsets.AutoCommit.Interval = cmp.Or(script.Duration("auto.commit.interval.ms"), consumer.Offsets.AutoCommit.Interval)
	consumer.MaxWaitTime = cmp.Or(script.Duration("fetch.max.wait.ms"), consumer.MaxWaitTime)
	consumer.Fetch.Default = cmp.Or(script.Number("max.partition.fetch.bytes"), consumer.Fetch.Default)
	consumer.Group.Session.Timeout = cmp.Or(script.Duration("session.timeout.ms"), consumer.Group.Session.Timeout)
	consumer.Group.Heartbeat.Interval = cmp.Or(script.Duration("heartbeat.interval.ms"), consumer.Group.Heartbeat.Interval)
	if script.Setting("isolation.level") == "read_committed" {
		consumer.IsolationLevel = sarama.ReadCommitted
	}
	if assignor := script.Setting("app.assignor"); assignor != "" {
		consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{strategies[assignor]()}
	}
	return c
}

type login struct{ *scram.ClientConversation }

func (l *login) Begin(user, password, authorization string) error {
	client, err := scram.SHA256.NewClient(user, password, authorization)
	if err == nil {
		l.ClientConversation = client.NewConversation()
	}
	return err
}
