// Package estimate holds `zoneproxy estimate` against the bytes that real brokers send and receive.
package estimate
