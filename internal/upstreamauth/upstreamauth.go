// Package upstreamauth makes the SASL mechanisms with which the proxy logs in
// to the brokers. Secret files are read at each login, so they rotate with no
// reload. No error of this package holds a secret.
package upstreamauth

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/zoneproxy/zoneproxy/internal/textfile"
)

// The mechanisms' names.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	GSSAPI      = "GSSAPI"
	AWSMSKIAM   = "AWS_MSK_IAM"
)

// Secret is a value, or the file that holds it.
type Secret struct {
	Value string
	File  string
}

// IsSet reports whether there is a value or a file.
func (s Secret) IsSet() bool { return s != Secret{} }

func (s Secret) read() (string, error) {
	if s.File == "" {
		return s.Value, nil
	}
	text, err := textfile.Read(s.File)
	if err != nil {
		return "", err
	}
	// A password may end in a space, but the line break is the editor's.
	if text = strings.Trim(text, "\r\n"); text == "" {
		return "", fmt.Errorf("%s is empty", s.File)
	}
	return text, nil
}

// Password is a user's name and password, given directly or in a JAAS file.
type Password struct {
	Username string
	Password Secret
	JAASFile string
}

func (p Password) read() (username, password string, err error) {
	if p.JAASFile != "" {
		return readJAAS(p.JAASFile)
	}
	password, err = p.Password.read()
	return p.Username, password, err
}

// Mechanism returns PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, once the files prove readable.
func (p Password) Mechanism(name string) (sasl.Mechanism, error) {
	if _, _, err := p.read(); err != nil {
		return nil, err
	}
	scramAuth := func(context.Context) (scram.Auth, error) {
		username, password, err := p.read()
		return scram.Auth{User: username, Pass: password}, err
	}
	switch name {
	case Plain:
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			username, password, err := p.read()
			return plain.Auth{User: username, Pass: password}, err
		}), nil
	case ScramSHA256:
		return scram.Sha256(scramAuth), nil
	case ScramSHA512:
		return scram.Sha512(scramAuth), nil
	}
	return nil, fmt.Errorf("%s does not log in with a password", name)
}
