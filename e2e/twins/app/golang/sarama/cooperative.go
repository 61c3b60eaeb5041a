//go:build !eager

package main

import "github.com/IBM/sarama"

// Releases that lack this strategy are built with the tag eager.
func init() { strategies["cooperative-sticky"] = sarama.NewBalanceStrategyCooperativeSticky }
