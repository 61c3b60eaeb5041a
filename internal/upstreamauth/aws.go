package upstreamauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/twmb/franz-go/pkg/sasl"
)

// AWS picks the identity for AWS_MSK_IAM. With no field set, it is the one that
// the SDK's credential chain finds.
type AWS struct {
	// Region is otherwise read from the broker's name, or else the SDK's configuration.
	Region  string
	Profile string
	RoleARN string

	// httpClient, if set, takes the place of the SDK's.
	httpClient aws.HTTPClient
}

// MSKIAM is the AWS_MSK_IAM mechanism. franz-go's own cannot be given a region,
// which brokers behind a custom domain need.
type MSKIAM struct {
	region string
	sdk    aws.Config
	now    func() time.Time
}

// Mechanism loads the SDK's configuration. seed is any broker's address, whose
// region serves for STS if no other is known.
func (a AWS) Mechanism(ctx context.Context, seed string) (*MSKIAM, error) {
	// A session ends when its credentials do, so take new ones well before.
	renewEarly := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }
	// The session name is part of the principal, and the SDK would make a new one at each refresh.
	session := cmp.Or(os.Getenv("AWS_ROLE_SESSION_NAME"), "zoneproxy-"+rand.Text())
	nameRole := func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, session) }
	nameWebRole := func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, session) }
	sdk, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithHTTPClient(a.httpClient),
		awsconfig.WithRegion(a.Region),
		awsconfig.WithDefaultRegion(regionOf(seed)),
		awsconfig.WithSharedConfigProfile(a.Profile),
		awsconfig.WithAssumeRoleCredentialOptions(nameRole),
		awsconfig.WithWebIdentityRoleCredentialOptions(nameWebRole),
		awsconfig.WithCredentialsCacheOptions(renewEarly))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if sdk.Region == "" {
		return nil, fmt.Errorf("%s names no AWS region: set --sasl-aws-region", seed)
	}
	if a.RoleARN != "" {
		sdk.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(sdk), a.RoleARN, nameRole), renewEarly)
	}
	return &MSKIAM{region: a.Region, sdk: sdk, now: time.Now}, nil
}

var mskHost = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z]+(?:-[a-z]+)+-\d+)\.`)

func regionOf(host string) string {
	if m := mskHost.FindStringSubmatch(strings.ToLower(host)); m != nil {
		return m[1]
	}
	return ""
}

// Name implements sasl.Mechanism.
func (*MSKIAM) Name() string { return AWSMSKIAM }

// KeepsPrincipal reports whether new credentials are known to name the same principal, without
// which a broker refuses a second login on a connection. An assumed role's principal holds its
// session name: EC2 uses the instance's id, but EKS Pod Identity makes a new one each time.
func (m *MSKIAM) KeepsPrincipal() bool {
	steady := []aws.CredentialsProvider{
		credentials.StaticCredentialsProvider{}, &stscreds.WebIdentityRoleProvider{}, &stscreds.AssumeRoleProvider{}, &ec2rolecreds.Provider{},
	}
	return slices.ContainsFunc(steady, func(kind aws.CredentialsProvider) bool { return aws.IsCredentialsProvider(m.sdk.Credentials, kind) })
}

// Identity asks STS whose credentials these are, and returns the ARN.
func (m *MSKIAM) Identity(ctx context.Context) (string, error) {
	identity, err := sts.NewFromConfig(m.sdk).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("looking up the AWS identity: %w", withoutProcessOutput(err))
	}
	return aws.ToString(identity.Arn), nil
}

// Authenticate implements sasl.Mechanism. Its message is the query of a
// presigned Connect request to the broker, as JSON with lower-case keys.
func (m *MSKIAM) Authenticate(ctx context.Context, broker string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(broker)
	if err != nil {
		return nil, nil, err
	}
	query, err := m.presign(ctx, host)
	if err != nil {
		return nil, nil, err
	}
	fields := map[string]string{"version": "2020_10_22", "host": host, "user-agent": "zoneproxy"}
	for name := range query {
		fields[strings.ToLower(name)] = query.Get(name)
	}
	message, err := json.Marshal(fields)
	return mskSession{}, message, err
}

func (m *MSKIAM) presign(ctx context.Context, host string) (url.Values, error) {
	keys, err := m.sdk.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("getting AWS credentials: %w", withoutProcessOutput(err))
	}
	connect := &http.Request{Method: http.MethodGet, Header: http.Header{}, URL: &url.URL{
		Scheme: "kafka", Host: host, Path: "/", RawQuery: "Action=kafka-cluster%3AConnect&X-Amz-Expires=900",
	}}
	emptyBody := sha256.Sum256(nil)
	signed, _, err := sigv4.NewSigner().PresignHTTP(ctx, keys, connect, hex.EncodeToString(emptyBody[:]),
		"kafka-cluster", cmp.Or(m.region, regionOf(host), m.sdk.Region), m.now())
	if err != nil {
		return nil, err
	}
	_, query, _ := strings.Cut(signed, "?")
	return url.ParseQuery(query)
}

// withoutProcessOutput hides what a credential_process printed, which the SDK
// quotes when it cannot parse it.
func withoutProcessOutput(err error) error {
	if process := new(processcreds.ProviderError); errors.As(err, &process) {
		return errors.New("the profile's credential_process failed or printed no valid credentials: run it by hand to see why")
	}
	return err
}

type mskSession struct{}

func (mskSession) Challenge(reply []byte) (done bool, next []byte, err error) {
	if len(reply) == 0 {
		return false, nil, errors.New("the broker did not confirm the AWS_MSK_IAM login")
	}
	return true, nil, nil
}
