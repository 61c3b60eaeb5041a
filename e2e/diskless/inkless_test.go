package diskless

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// startRealInkless runs an install on a local S3 store and PostgreSQL. Topics are classic
// unless they set diskless.enable, and then have managed replicas if they have more than one.
func startRealInkless(t *testing.T, home string) *harness.Cluster {
	store, database := harness.StartS3(t), startPostgres(t)
	// Flyway, which makes Inkless's tables, reports its use in some editions.
	install := &harness.Install{Home: home, HeapMiB: 512, Env: append(store.Env(), "REDGATE_DISABLE_TELEMETRY=true")}
	return harness.StartCluster(t, harness.ClusterOptions{Install: install, Properties: harness.Properties{
		"diskless.storage.system.enable": "true",
		"diskless.managed.rf.enable":     "true",

		"inkless.control.plane.class":             "io.aiven.inkless.control_plane.postgres.PostgresControlPlane",
		"inkless.control.plane.connection.string": database.url,
		"inkless.control.plane.username":          database.user,
		"inkless.control.plane.password":          database.password,

		"inkless.storage.backend.class":                "io.aiven.inkless.storage_backend.s3.S3Storage",
		"inkless.storage.s3.endpoint.url":              store.Endpoint,
		"inkless.storage.s3.region":                    store.Region,
		"inkless.storage.s3.bucket.name":               store.Bucket,
		"inkless.storage.s3.path.style.access.enabled": "true",
		"inkless.storage.aws.access.key.id":            store.AccessKey,
		"inkless.storage.aws.secret.access.key":        store.SecretKey,

		// The default bounds the cache by its count of objects, which a small heap cannot hold.
		"inkless.consume.cache.max.bytes": strconv.Itoa(64 << 20),
	}})
}

type postgres struct{ url, user, password string }

// startPostgres runs an empty database. PostgreSQL's programs must be on PATH.
func startPostgres(t *testing.T) postgres {
	t.Helper()
	host := harness.NewHost(t)
	database := postgres{url: "jdbc:postgresql://" + host + ":5432/postgres", user: "inkless", password: rand.Text()}
	dir, asOwner := unprivilegedDir(t)
	command := func(program string, args ...string) harness.Command {
		path, err := exec.LookPath(program)
		harness.Must(t, "finding PostgreSQL for Inkless", err)
		return harness.Command{Name: program, Args: slices.Concat(asOwner, []string{path}, args)}
	}

	// Inkless's schema has subqueries with no alias.
	const oldest = 16
	var major int
	version := command("postgres", "--version").Output(t)
	if _, err := fmt.Sscanf(version, "postgres (PostgreSQL) %d", &major); err != nil || major < oldest {
		t.Fatalf("Inkless needs PostgreSQL %d or later first on PATH, which has %s", oldest, version)
	}

	data, passwordFile := filepath.Join(dir, "data"), harness.WriteFile(t, filepath.Join(dir, "password"), database.password)
	harness.Must(t, "sharing the password with initdb", os.Chmod(passwordFile, 0o644))
	command("initdb", "--pgdata", data, "--username", database.user, "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync").Output(t)

	server := command("postgres", "-D", data, "-h", host, "-p", "5432",
		"-c", "unix_socket_directories=", "-c", "shared_buffers=32MB", "-c", "fsync=off").Start(t)
	t.Cleanup(func() {
		// A kill would leave its shared memory behind.
		server.Signal(syscall.SIGINT)
		if err := server.Wait(harness.Patience); err != nil {
			t.Errorf("stopping PostgreSQL: %v", err)
		}
	})
	harness.Eventually(t, harness.Patience, "PostgreSQL is ready", func() error {
		if server.Exited() {
			t.Fatal("PostgreSQL exited before it was ready")
		}
		if out, err := exec.CommandContext(t.Context(), "pg_isready", "-h", host, "-p", "5432", "-U", database.user).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	return database
}

// unprivilegedDir gives a directory, and the prefix that runs a command as its owner.
// That is never root, whom PostgreSQL refuses.
func unprivilegedDir(t *testing.T) (dir string, asOwner []string) {
	t.Helper()
	// Another user cannot enter the parent of a t.TempDir.
	dir, err := os.MkdirTemp("", "zoneproxy-postgres-")
	harness.Must(t, "making PostgreSQL's directory", err)
	t.Cleanup(func() { harness.Must(t, "removing PostgreSQL's directory", os.RemoveAll(dir)) })
	if os.Geteuid() != 0 {
		return dir, nil
	}
	const nobody = 65534
	harness.Must(t, "giving PostgreSQL its directory", os.Chown(dir, nobody, nobody))
	// A change of user clears the signal that ends the server with the test process.
	id := strconv.Itoa(nobody)
	return dir, []string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--pdeathsig", "keep"}
}
