package config

import (
	"errors"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/zoneproxy/zoneproxy/internal/upstreamauth"
)

const byKeytab, byPassword = "KEYTAB", "USER"

// gssapiOptions have kafka-proxy's names.
type gssapiOptions struct {
	authType string
	upstreamauth.Kerberos
}

func (g *gssapiOptions) settings() []setting {
	const enable = "sasl-enable"
	return []setting{
		{name: "gssapi-auth-type", value: choice(&g.authType, "TYPE", []string{byKeytab, byPassword}, anyText), fallback: byKeytab, needs: enable,
			help: "KEYTAB, or USER for a password."},
		{name: "gssapi-keytab", value: file(&g.KeytabFile), needs: enable, help: "The keytab, read at each login."},
		{name: "gssapi-username", value: text(&g.Username, "NAME"), needs: enable, help: "The principal. Without it, the keytab's only one."},
		{name: "gssapi-password", value: secret(&g.Password.Value), needs: enable, secret: true,
			oldVariable: "GSSAPI_PASSWORD", rival: "gssapi-password-file", help: "The principal's password."},
		{name: "gssapi-password-file", value: file(&g.Password.File), needs: enable, rival: "gssapi-password",
			help: "A file with that password, read at each login."},
		{name: "gssapi-realm", value: text(&g.Realm, "REALM"), needs: enable,
			help: "The principal's realm. Without it, the keytab's, or for a password the default one."},
		{name: "gssapi-krb5", value: file(&g.ConfigFile), fallback: "/etc/krb5.conf", needs: enable,
			help: "The Kerberos configuration, read at each login. Files that it includes are not."},
		{name: "gssapi-servicename", value: text(&g.Service, "NAME"), fallback: "kafka", needs: enable, help: "The first part of the brokers' principals."},
		{name: "gssapi-spn-host-mapping", value: pairs(&g.Hosts, "HOST=HOST", anyText, anyText), needs: enable,
			help: "The host in a broker's principal, if it is not the one that the proxy dials."},
		{name: "gssapi-disable-pa-fx-fast", value: toggle(&g.NoFAST), needs: enable, help: "Do not negotiate FAST, which Active Directory may refuse."},
	}
}

func (g gssapiOptions) mechanism() (sasl.Mechanism, error) {
	switch {
	case g.authType == byKeytab && g.KeytabFile == "":
		return nil, errors.New("GSSAPI needs --gssapi-keytab, or --gssapi-auth-type USER for a password")
	case g.authType == byKeytab:
	case g.Username == "" || !g.Password.IsSet():
		return nil, errors.New("GSSAPI with --gssapi-auth-type USER needs --gssapi-username and --gssapi-password-file")
	default:
		g.KeytabFile = ""
	}
	return g.Mechanism()
}
