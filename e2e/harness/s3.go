package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// An S3 is an object store on loopback, with one bucket. It takes path-style requests.
type S3 struct {
	Endpoint  string // a URL
	Region    string
	Bucket    string
	AccessKey string
	SecretKey string
}

// StartS3 runs SeaweedFS, which must be on PATH as weed, and returns once the bucket takes writes.
func StartS3(t testing.TB) S3 {
	t.Helper()
	weed, err := exec.LookPath("weed")
	Must(t, "finding SeaweedFS for a local S3 store", err)
	host, dir := NewHost(t), t.TempDir()
	// SeaweedFS names sockets in /tmp after its ports, and takes each port plus 10000 too.
	master := 10000 + 4*rand.IntN(2000)
	volume, filer, gateway := master+1, master+2, master+3
	store := S3{
		Endpoint: "http://" + hostPort(host, gateway), Region: "us-east-1", Bucket: "zoneproxy",
		AccessKey: "zoneproxy", SecretKey: "not-a-secret",
	}
	Command{Name: "s3", Env: store.Env(), Args: []string{
		weed, "-logtostderr", "server", "-dir=" + dir, "-ip=" + host, "-ip.bind=" + host, "-master.telemetry=false",
		"-master.port=" + strconv.Itoa(master), "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=1024",
		"-volume.port=" + strconv.Itoa(volume), "-volume.max=32",
		"-filer", "-filer.port=" + strconv.Itoa(filer), "-filer.localSocket=" + filepath.Join(dir, "f"),
		"-s3", "-s3.port=" + strconv.Itoa(gateway), "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s"),
	}}.Start(t).await(t, func() error {
		// The filer asks for no signature, and a directory of its /buckets is a bucket.
		if err := put(t.Context(), "http://"+hostPort(host, filer)+"/buckets/"+store.Bucket+"/ready", http.StatusCreated); err != nil {
			return err
		}
		return put(t.Context(), store.Endpoint+"/"+store.Bucket+"/ready", http.StatusForbidden)
	})
	return store
}

// Env keeps an AWS SDK to this store and its credentials.
func (s S3) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey, "AWS_SESSION_TOKEN=",
		"AWS_REGION=" + s.Region, "AWS_ENDPOINT_URL=" + s.Endpoint,
	}
}

func put(ctx context.Context, url string, wantStatus int) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, strings.NewReader("ready"))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != wantStatus {
		return fmt.Errorf("%s: %s, want %d", url, response.Status, wantStatus)
	}
	return nil
}
