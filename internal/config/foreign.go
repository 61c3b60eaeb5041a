package config

import (
	"maps"
	"slices"
)

// refusedFlags maps each flag of kafka-proxy that is not a setting here to what
// to do instead.
func refusedFlags() map[string]string {
	refused := map[string]string{}
	add := func(instead, prefix string, names ...string) {
		for _, name := range names {
			refused[prefix+name] = instead
		}
	}
	add("use --listen, on whose host the broker ports are bound too", "", "default-listener-ip")
	add("use --advertise, with {id} for {{.brokerId}}; for one fixed port, add --sni-routing", "", "dynamic-advertised-listener")
	add("use --broker-ports FIRST-LAST, in which a broker's port follows from the node ids", "",
		"deterministic-listeners", "dynamic-sequential-min-port", "dynamic-sequential-max-ports")
	add("remove it: buffers are pooled, and the kernel sizes those of sockets", "",
		"proxy-request-buffer-size", "proxy-response-buffer-size", "proxy-listener-read-buffer-size",
		"proxy-listener-write-buffer-size", "kafka-connection-read-buffer-size", "kafka-connection-write-buffer-size")
	add("remove it: acks=0 is always handled", "", "producer-acks-0-disabled")
	add("remove it: the proxy names its own requests", "", "kafka-client-id")
	add("use --max-in-flight", "", "kafka-max-open-requests")
	add("use --stall-timeout", "", "kafka-read-timeout", "kafka-write-timeout")
	add("use --dial-address-mapping to reach each broker through a tunnel", "", "forward-proxy")
	add("let the brokers check SASL, or check clients with --proxy-listener-ca-chain-cert-file or --allow-from; "+
		"a sidecar can use --sasl-answer-locally", "auth-local-",
		"enable", "command", "mechanism", "param", "log-level", "timeout")
	for _, side := range []string{"auth-gateway-client-", "auth-gateway-server-"} {
		add("use mTLS between proxies: --tls-client-cert-file on one, --proxy-listener-ca-chain-cert-file on the other", side,
			"enable", "command", "param", "log-level", "method", "magic", "timeout")
	}
	add("use --sasl-method OAUTHBEARER with --sasl-oauth-token-file or --sasl-oauth-token-url", "sasl-plugin-",
		"enable", "command", "mechanism", "param", "log-level", "timeout")
	return refused
}

func refusedFlagNames() []string { return slices.Sorted(maps.Keys(refusedFlags())) }

// synonyms are what Kafka's own tools call some settings, by squashed name.
var synonyms = map[string]string{
	"bootstrapserver":      "upstream",
	"bootstrapservers":     "upstream",
	"brokers":              "upstream",
	"brokerlist":           "upstream",
	"advertisedlisteners":  "advertise",
	"automqzonecidrblocks": "cidr-blocks",
	"rules":                "cidr-blocks",
	"aliases":              "zone-alias",
	"rack":                 "zone",
	"saslmechanism":        "sasl-method",
}

// suggestSetting is didYouMean for a setting's name.
func suggestSetting(text, prefix string, names []string) string {
	if name, ok := synonyms[squash(text)]; ok && slices.Contains(names, name) {
		text = name
	}
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = prefix + name
	}
	return didYouMean(text, spelled)
}
