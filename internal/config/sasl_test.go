package config

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestSASLSettingsReachTheLogin(t *testing.T) {
	dir := t.TempDir()
	secretFile := write(t, filepath.Join(dir, "secret"), thePasswd+"\n")
	jaas := write(t, filepath.Join(dir, "jaas"), `username="jaas" password="p";`)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.%s.%s"}`, id, secret, r.FormValue("scope"), r.FormValue("audience"))
	}))
	defer endpoint.Close()
	// A profile's own keys are used with no request to AWS.
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", write(t, filepath.Join(dir, "config"), ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write(t, filepath.Join(dir, "credentials"), "[ops]\naws_access_key_id=OPS\naws_secret_access_key=s\n"))

	for args, want := range map[string]string{
		"--sasl-username app --sasl-password-file " + secretFile:          "\x00app\x00hunter2",
		"--sasl-jaas-config-file " + jaas:                                 "\x00jaas\x00p",
		"--sasl-method OAUTHBEARER --sasl-oauth-token-file " + secretFile: "Bearer hunter2\x01",
		"--sasl-method OAUTHBEARER --sasl-oauth-client-id app --sasl-oauth-scopes read --sasl-oauth-param audience=kafka --sasl-oauth-extension pool=1" +
			" --sasl-oauth-token-url " + endpoint.URL + " --sasl-oauth-client-secret-file " + secretFile: "Bearer app.hunter2.read.kafka\x01pool=1",
		"--sasl-method AWS_MSK_IAM --sasl-aws-profile ops --sasl-aws-region ap-south-1": "/ap-south-1/kafka-cluster/",
	} {
		cfg := input{args: seed + "--sasl-enable " + args, variables: map[string]string{"SASL_PASSWORD": "a lower layer"}}.mustLoad(t)
		if _, message, err := cfg.Proxy.SASL.Authenticate(t.Context(), "localhost:9092"); !strings.Contains(string(message), want) {
			t.Errorf("%s: got %q, %v; want %q", args, message, err, want)
		}
	}
}

func TestUnprotectedLoginIsWarnedOf(t *testing.T) {
	const login = "--upstream broker.test:9092 --sasl-enable --sasl-username app --sasl-password " + thePasswd
	wantWarning(t, input{args: login}.mustLoad(t).Warnings, "the PLAIN login crosses the network unencrypted")
	wantWarning(t, input{args: login + " --tls-enable --tls-insecure-skip-verify"}.mustLoad(t).Warnings, "certificates are not verified")
	wantEqual(t, "warnings with TLS", input{args: login + " --tls-enable"}.mustLoad(t).Warnings, nil)
}

func TestKerberosNeedsItsCredentials(t *testing.T) {
	const login = "--upstream broker.test:9092 --sasl-enable --sasl-method GSSAPI "
	byPassword := login + "--gssapi-auth-type USER --gssapi-username app@A.TEST --gssapi-krb5 " +
		write(t, filepath.Join(t.TempDir(), "krb5.conf"), "[realms]\nA.TEST = {\nkdc = 127.0.0.1:1\n}\n")
	input{args: login + "--gssapi-password " + thePasswd}.wantRefused(t, "needs --gssapi-keytab, or --gssapi-auth-type USER")
	input{args: byPassword}.wantRefused(t, "--gssapi-password-file")
	cfg := input{args: byPassword, variables: map[string]string{"GSSAPI_PASSWORD": thePasswd}}.mustLoad(t)
	wantEqual(t, "mechanism", cfg.Proxy.SASL.Name(), "GSSAPI")
	wantEqual(t, "warnings", cfg.Warnings, nil)
}
