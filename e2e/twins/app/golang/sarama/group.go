package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app/golang/script"
)

// A member handles a group's sessions.
type member struct {
	gate *gate

	mu       sync.Mutex
	session  sarama.ConsumerGroupSession // nil between sessions
	assigned []int32
}

func readInGroup(client sarama.Client, name string) {
	group, err := sarama.NewConsumerGroupFromClient(name, client)
	script.Must(err)
	go func() {
		for err := range group.Errors() {
			script.Report(err)
		}
	}()
	m := &member{gate: newGate(group)}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for command := range script.Commands() {
			m.gate.apply(command, m.followClaims())
		}
	}()
	go func() {
		// A cooperative rebalance changes a session's claims, and calls neither Setup nor Cleanup.
		for range time.Tick(100 * time.Millisecond) {
			m.followClaims()
		}
	}()
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{script.Topic()}, m); err != nil && ctx.Err() == nil {
			script.Report(err)
			time.Sleep(script.Backoff)
		}
	}
	script.Report(group.Close())
}

func (m *member) Setup(session sarama.ConsumerGroupSession) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.session, m.assigned = session, session.Claims()[script.Topic()]
	m.gate.assign(m.assigned)
	return nil
}

func (m *member) Cleanup(sarama.ConsumerGroupSession) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	script.Revoked(m.assigned)
	m.session, m.assigned = nil, nil
	return nil
}

func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	m.followClaims()
	m.gate.read(session.Context(), claim.Partition(), claim, func(message *sarama.ConsumerMessage) { session.MarkMessage(message, "") })
	return nil
}

// followClaims reports any change in the session's claims, and returns them.
func (m *member) followClaims() []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session == nil {
		return nil
	}
	claims := m.session.Claims()[script.Topic()]
	script.Revoked(without(m.assigned, claims))
	if gained := without(claims, m.assigned); len(gained) > 0 {
		m.gate.assign(gained)
	}
	m.assigned = claims
	return claims
}

func without(partitions, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(partitions), func(p int32) bool { return slices.Contains(others, p) })
}
