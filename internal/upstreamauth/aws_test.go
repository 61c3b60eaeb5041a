package upstreamauth

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	franzaws "github.com/twmb/franz-go/pkg/sasl/aws"
)

const (
	mskBroker = "b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com:9098"
	role      = "arn:aws:iam::123456789012:role/"
)

// mockAWS cuts the SDK off from this machine's settings and from every endpoint
// but a local one, which plays STS and the container credentials agent. Its credentials
// are due for renewal at once, and their session token is the name of their role session.
func mockAWS(t *testing.T) (url string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expiry := time.Now().Add(time.Minute).UTC().Format(time.RFC3339)
		action, result := r.FormValue("Action"), "<Arn>arn:aws:iam::1:user/app</Arn>"
		if action == "" {
			fmt.Fprintf(w, `{"AccessKeyId":"POD","SecretAccessKey":"s","Token":"eks-%s","Expiration":%q}`, rand.Text(), expiry)
			return
		}
		if role := r.FormValue("RoleArn"); role != "" {
			result = fmt.Sprintf("<Credentials><AccessKeyId>%s%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
				"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>",
				role[strings.Index(role, "/")+1:], r.FormValue("WebIdentityToken"), r.FormValue("RoleSessionName"), expiry)
		}
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", action, result)
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	// The credential chain does not heed the general AWS_ENDPOINT_URL.
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	t.Setenv("AWS_CONFIG_FILE", write(t, "", ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write(t, "", "[default]\naws_access_key_id=DEFAULT\naws_secret_access_key=s\n"+
		"[ops]\naws_access_key_id=OPS\naws_secret_access_key=s\n"))
	return server.URL
}

// mockAWSWith also sets variables, in which MOCK stands for the mock's URL.
func mockAWSWith(t *testing.T, variables map[string]string) {
	t.Helper()
	url := mockAWS(t)
	for name, value := range variables {
		t.Setenv(name, strings.ReplaceAll(value, "MOCK", url))
	}
}

func serviceAccountRole(t *testing.T) map[string]string {
	return map[string]string{"AWS_ROLE_ARN": role + "IRSA", "AWS_WEB_IDENTITY_TOKEN_FILE": write(t, "", "-jwt")}
}

func podIdentity(t *testing.T) map[string]string {
	return map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": "MOCK", "AWS_SHARED_CREDENTIALS_FILE": write(t, "", "")}
}

// loopbackOnly fails a request for any other host before a name is looked up.
type loopbackOnly struct{}

func (loopbackOnly) Do(r *http.Request) (*http.Response, error) {
	if r.URL.Hostname() != "127.0.0.1" {
		return nil, fmt.Errorf("%s is not the mock", r.URL.Host)
	}
	return http.DefaultClient.Do(r)
}

func openMSK(t *testing.T, a AWS, broker string) *MSKIAM {
	t.Helper()
	a.httpClient = loopbackOnly{}
	mechanism, err := a.Mechanism(t.Context(), broker)
	if err != nil {
		t.Fatal(err)
	}
	return mechanism
}

func fieldsOf(t *testing.T, message string) (fields map[string]string) {
	t.Helper()
	if err := json.Unmarshal([]byte(message), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestMSKMessageEqualsFranzGos(t *testing.T) {
	mockAWS(t)
	auth := franzaws.Auth{AccessKey: "KEY", SecretKey: testSecret, SessionToken: "a+b/c =", UserAgent: "zoneproxy"}
	t.Setenv("AWS_ACCESS_KEY_ID", auth.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", auth.SecretKey)
	t.Setenv("AWS_SESSION_TOKEN", auth.SessionToken)
	want := fieldsOf(t, firstMessage(t, auth.AsManagedStreamingIAMMechanism(), mskBroker))

	mechanism := openMSK(t, AWS{}, mskBroker)
	signedAt, err := time.Parse("20060102T150405Z", want["x-amz-date"])
	if err != nil {
		t.Fatal(err)
	}
	mechanism.now = func() time.Time { return signedAt }
	if got := fieldsOf(t, firstMessage(t, mechanism, mskBroker)); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestMSKCredentialsAndRegion(t *testing.T) {
	for _, c := range []struct {
		name                string
		aws                 AWS
		variables           map[string]string
		broker, key, region string
	}{
		{"the broker's region beats the SDK's", AWS{}, map[string]string{"AWS_REGION": "us-east-1"}, mskBroker, "DEFAULT", "eu-west-1"},
		{"serverless", AWS{}, nil, "boot-a.c1.kafka-serverless.us-gov-west-1.amazonaws.com:9098", "DEFAULT", "us-gov-west-1"},
		{"custom domain", AWS{}, map[string]string{"AWS_REGION": "us-east-1"}, "b-1.example.com:9098", "DEFAULT", "us-east-1"},
		{"region given", AWS{Region: "ap-south-1"}, nil, mskBroker, "DEFAULT", "ap-south-1"},
		{"profile", AWS{Profile: "ops"}, nil, mskBroker, "OPS", "eu-west-1"},
		{"assumed role", AWS{RoleARN: role + "ASSUMED"}, nil, mskBroker, "ASSUMED", "eu-west-1"},
		{"service account role", AWS{}, serviceAccountRole(t), mskBroker, "IRSA-jwt", "eu-west-1"},
		{"pod identity", AWS{}, podIdentity(t), mskBroker, "POD", "eu-west-1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mockAWSWith(t, c.variables)
			scope := strings.Split(fieldsOf(t, firstMessage(t, openMSK(t, c.aws, c.broker), c.broker))["x-amz-credential"], "/")
			if scope[0] != c.key || scope[2] != c.region {
				t.Errorf("got %v, want key %s in %s", scope, c.key, c.region)
			}
		})
	}
}

func TestMSKPrincipalAcrossARefresh(t *testing.T) {
	token := write(t, "", "-jwt")
	profiles := map[string]string{"AWS_CONFIG_FILE": write(t, "", fmt.Sprintf(`
[profile web]
role_arn = %[1]sWEB
web_identity_token_file = %[2]s
[profile named-web]
role_arn = %[1]sWEB
web_identity_token_file = %[2]s
role_session_name = orders
[profile chained]
role_arn = %[1]sCHAINED
source_profile = ops
[profile named-chained]
role_arn = %[1]sCHAINED
source_profile = ops
role_session_name = orders
`, role, token))}
	named := func(variables map[string]string) map[string]string {
		variables = maps.Clone(variables)
		variables["AWS_ROLE_SESSION_NAME"] = "billing"
		return variables
	}
	const own = `^zoneproxy-\w+$`
	for _, c := range []struct {
		name      string
		aws       AWS
		variables map[string]string
		session   string
		keeps     bool
	}{
		{"fixed keys", AWS{}, nil, "^$", true},
		{"service account role", AWS{}, serviceAccountRole(t), own, true},
		{"service account role, named", AWS{}, named(serviceAccountRole(t)), "^billing$", true},
		{"profile's web identity", AWS{Profile: "web"}, profiles, own, true},
		{"profile's web identity, named", AWS{Profile: "named-web"}, named(profiles), "^orders$", true},
		{"profile's role", AWS{Profile: "chained"}, profiles, own, true},
		{"profile's role, named", AWS{Profile: "named-chained"}, profiles, "^orders$", true},
		{"pod identity", AWS{}, podIdentity(t), "^eks-", false},
		{"role assumed from a pod identity", AWS{RoleARN: role + "ASSUMED"}, podIdentity(t), own, true},
		{"assumed role, named", AWS{RoleARN: role + "ASSUMED"}, named(podIdentity(t)), "^billing$", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			mockAWSWith(t, c.variables)
			mechanism := openMSK(t, c.aws, mskBroker)
			session := func() string { return fieldsOf(t, firstMessage(t, mechanism, mskBroker))["x-amz-security-token"] }
			first, second := session(), session()
			if !regexp.MustCompile(c.session).MatchString(first) || (first == second) != c.keeps {
				t.Errorf("sessions %q and %q, want %s, the same: %v", first, second, c.session, c.keeps)
			}
			if mechanism.KeepsPrincipal() != c.keeps {
				t.Errorf("KeepsPrincipal = %v", !c.keeps)
			}
		})
	}
}

// These sources are only configured, and never asked for credentials.
func TestMSKPrincipalOfOtherSources(t *testing.T) {
	for name, c := range map[string]struct {
		profile string
		keeps   bool
	}{
		"instance role":      {"", true},
		"credential process": {"credential_process = true", false},
		"single sign-on":     {"sso_start_url = https://sso.invalid\nsso_region = eu-west-1\nsso_account_id = 1\nsso_role_name = r", false},
	} {
		t.Run(name, func(t *testing.T) {
			mockAWSWith(t, map[string]string{"AWS_CONFIG_FILE": write(t, "", "[profile p]\n"+c.profile)})
			if openMSK(t, AWS{Profile: "p"}, mskBroker).KeepsPrincipal() != c.keeps {
				t.Errorf("KeepsPrincipal = %v", !c.keeps)
			}
		})
	}
}

func TestMSKIdentityLookup(t *testing.T) {
	mockAWS(t)
	if arn, err := openMSK(t, AWS{}, mskBroker).Identity(t.Context()); arn != "arn:aws:iam::1:user/app" {
		t.Errorf("got %q, %v", arn, err)
	}
}

func TestMSKWithoutARegionIsRefused(t *testing.T) {
	mockAWS(t)
	_, err := AWS{}.Mechanism(t.Context(), "b-1.example.com:9098")
	wantErrorWithoutSecret(t, err, "set --sasl-aws-region")
}

func TestCredentialProcessOutputStaysOutOfErrors(t *testing.T) {
	mockAWS(t)
	t.Setenv("AWS_CONFIG_FILE", write(t, "", "[profile broken]\ncredential_process = echo "+testSecret+"\n"))
	_, _, err := openMSK(t, AWS{Profile: "broken"}, mskBroker).Authenticate(t.Context(), mskBroker)
	wantErrorWithoutSecret(t, err, "credential_process")
}
