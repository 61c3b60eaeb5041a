package diskless

import (
	"fmt"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// startRealAutoMQ runs an install on a local S3 store, with its zone router on.
func startRealAutoMQ(t *testing.T, home string) *harness.Cluster {
	store := harness.StartS3(t)
	bucket := fmt.Sprintf("0@s3://%s?region=%s&endpoint=%s&pathStyle=true&authType=static&accessKey=%s&secretKey=%s",
		store.Bucket, store.Region, store.Endpoint, store.AccessKey, store.SecretKey)
	install := &harness.Install{Home: home, HeapMiB: 1024, Env: store.Env()}
	for _, opened := range []string{"java.lang", "java.nio", "java.util", "jdk.internal.ref", "sun.nio.ch"} {
		install.JVMOptions = append(install.JVMOptions, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	return harness.StartCluster(t, harness.ClusterOptions{Install: install, Properties: harness.Properties{
		"elasticstream.enable":       "true",
		"s3.data.buckets":            bucket,
		"s3.wal.path":                bucket,
		"automq.zonerouter.channels": bucket,

		// With no s3.ops.buckets, logs and metrics have nowhere to go either.
		"s3.telemetry.ops.enabled":    "false",
		"s3.telemetry.metrics.enable": "false",
		// Its moves would lose acks=0 writes at times that no test chose.
		"autobalancer.controller.enable": "false",

		"default.replication.factor":               "1",
		"min.insync.replicas":                      "1",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
	}})
}
