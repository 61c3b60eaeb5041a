package config

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/zoneproxy/zoneproxy/internal/upstreamauth"
)

const identityLookupTimeout = 15 * time.Second

type saslOptions struct {
	enabled        bool
	method         string
	password       upstreamauth.Password
	oauth          upstreamauth.OAuth
	aws            upstreamauth.AWS
	gssapi         gssapiOptions
	lookUpIdentity bool
}

func (s *saslOptions) settings() []setting {
	const (
		enable   = "sasl-enable"
		tokenURL = "sasl-oauth-token-url"
	)
	methods := []string{upstreamauth.Plain, upstreamauth.ScramSHA256, upstreamauth.ScramSHA512, upstreamauth.OAuthBearer, upstreamauth.GSSAPI, upstreamauth.AWSMSKIAM}
	return []setting{
		{name: enable, value: toggle(&s.enabled),
			help: "Log in to the brokers for all clients. Without it, each client's own SASL passes through."},
		{name: "sasl-method", value: choice(&s.method, "NAME", methods, anyText), fallback: upstreamauth.Plain, needs: enable,
			help: "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM."},
		{name: "sasl-username", value: text(&s.password.Username, "NAME"), needs: enable, help: "The user, for PLAIN and SCRAM."},
		{name: "sasl-password", value: secret(&s.password.Password.Value), needs: enable, secret: true,
			oldVariable: "SASL_PASSWORD", rival: "sasl-password-file", help: "The user's password."},
		{name: "sasl-password-file", value: file(&s.password.Password.File), needs: enable, rival: "sasl-password",
			help: "A file with the password, read at each login."},
		{name: "sasl-jaas-config-file", value: file(&s.password.JAASFile), needs: enable,
			help: "A JAAS file whose username and password take the place of those settings, read at each login."},
		{name: "sasl-oauth-token-file", value: file(&s.oauth.TokenFile), needs: enable, rival: tokenURL,
			help: "A file with an OAUTHBEARER token, read at each login."},
		{name: tokenURL, value: one(&s.oauth.TokenURL, "URL", parseTokenURL), needs: enable, rival: "sasl-oauth-token-file",
			help: "An HTTPS endpoint that grants tokens for client credentials."},
		{name: "sasl-oauth-client-id", value: text(&s.oauth.ClientID, "ID"), needs: tokenURL, help: "The OAuth client's id."},
		{name: "sasl-oauth-client-secret", value: secret(&s.oauth.ClientSecret.Value), needs: tokenURL, secret: true,
			rival: "sasl-oauth-client-secret-file", help: "The OAuth client's secret."},
		{name: "sasl-oauth-client-secret-file", value: file(&s.oauth.ClientSecret.File), needs: tokenURL,
			rival: "sasl-oauth-client-secret", help: "A file with that secret, read for each token."},
		{name: "sasl-oauth-scopes", value: many(&s.oauth.Scopes, shapeList, "SCOPE,...", anyText), needs: tokenURL,
			help: "The scopes to ask for."},
		{name: "sasl-oauth-param", value: pairs(&s.oauth.Params, "NAME=VALUE", anyText, anyText), needs: tokenURL,
			help: "Another field of the token request, such as audience=kafka."},
		{name: "sasl-oauth-extension", value: pairs(&s.oauth.Extensions, "NAME=VALUE", anyText, anyText), needs: enable,
			help: "A SASL extension to send with the token, such as logicalCluster=lkc-1."},
		{name: "sasl-aws-region", value: text(&s.aws.Region, "REGION"), needs: enable,
			help: "The cluster's region. Without it, the one in the broker's name, or else the SDK's."},
		{name: "sasl-aws-profile", value: text(&s.aws.Profile, "NAME"), needs: enable, help: "A profile of the shared AWS configuration."},
		{name: "sasl-aws-role-arn", value: text(&s.aws.RoleARN, "ARN"), needs: enable, help: "A role to assume."},
		{name: "sasl-aws-identity-lookup", value: toggle(&s.lookUpIdentity), needs: enable,
			help: "Ask STS at start whose credentials these are, log the answer, and stop if there is none."},
	}
}

// parseTokenURL never quotes the URL, as a wrong one may hold the secret.
func parseTokenURL(text string) (string, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "":
		return "", errors.New("it is not a URL, such as https://login.example.com/oauth2/token")
	case u.User != nil || u.Query().Has("client_secret"):
		return "", errors.New("it holds credentials: give them as --sasl-oauth-client-id and --sasl-oauth-client-secret-file")
	case u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(net.JoinHostPort(u.Hostname(), "80"))):
		return "", errors.New("the client's secret is sent there, so it must be https, unless it is on loopback")
	}
	return text, nil
}

func (c *Config) openSASL(ctx context.Context, o *options) (err error) {
	switch s := o.sasl; s.method {
	case upstreamauth.AWSMSKIAM:
		c.Proxy.SASL, err = c.openAWS(ctx, o)
	case upstreamauth.GSSAPI:
		c.Proxy.SASL, err = s.gssapi.mechanism()
	case upstreamauth.OAuthBearer:
		if s.oauth.TokenFile == "" && (s.oauth.TokenURL == "" || s.oauth.ClientID == "" || !s.oauth.ClientSecret.IsSet()) {
			return errors.New("SASL to brokers: OAUTHBEARER needs --sasl-oauth-token-file, " +
				"or --sasl-oauth-token-url with --sasl-oauth-client-id and --sasl-oauth-client-secret-file")
		}
		c.Proxy.SASL, err = s.oauth.Mechanism()
	default:
		if s.password.JAASFile == "" && (s.password.Username == "" || !s.password.Password.IsSet()) {
			return fmt.Errorf("SASL to brokers: %s needs --sasl-username with --sasl-password-file or %s, or --sasl-jaas-config-file; "+
				"for another mechanism, set --sasl-method", s.method, variableOf("sasl-password"))
		}
		c.Proxy.SASL, err = s.password.Mechanism(s.method)
	}
	if err != nil {
		return fmt.Errorf("SASL to brokers: %w", err)
	}
	return nil
}

func (c *Config) openAWS(ctx context.Context, o *options) (sasl.Mechanism, error) {
	mechanism, err := o.sasl.aws.Mechanism(ctx, c.Proxy.Seeds()[0])
	if err != nil || !o.sasl.lookUpIdentity {
		return mechanism, err
	}
	ctx, cancel := context.WithTimeout(ctx, identityLookupTimeout)
	defer cancel()
	c.AWSIdentity, err = mechanism.Identity(ctx)
	return mechanism, err
}
