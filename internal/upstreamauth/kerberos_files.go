package upstreamauth

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/zoneproxy/zoneproxy/internal/textfile"
)

// kerberosFiles is the content of krb5.conf, and of the keytab or the password.
type kerberosFiles struct{ config, secret string }

func (k Kerberos) read() (files kerberosFiles, err error) {
	if files.config, err = textfile.Read(k.ConfigFile); err != nil {
		return files, err
	}
	if k.KeytabFile == "" {
		files.secret, err = k.Password.read()
		return files, err
	}
	keys, err := os.ReadFile(k.KeytabFile)
	files.secret = string(keys)
	return files, err
}

func (k Kerberos) newClient(files kerberosFiles) (*client.Client, error) {
	conf, err := config.NewFromString(files.config)
	// Kerberos 4's directives are still in many files, and the rest of such a file is read.
	if _, passedOver := errors.AsType[config.UnsupportedDirective](err); err != nil && !passedOver {
		return nil, fmt.Errorf("%s: %w", k.ConfigFile, err)
	}
	name, realm, _ := strings.Cut(k.Username, "@")
	if realm != "" && k.Realm != "" && realm != k.Realm {
		return nil, fmt.Errorf("the user %s is not in the realm %s", k.Username, k.Realm)
	}
	realm = cmp.Or(realm, k.Realm)

	var made *client.Client
	if k.KeytabFile == "" {
		realm = cmp.Or(realm, conf.LibDefaults.DefaultRealm)
		made = client.NewWithPassword(name, realm, files.secret, conf, client.DisablePAFXFAST(k.NoFAST))
	} else {
		keys := keytab.New()
		// The library's error would quote the keys.
		if keys.Unmarshal([]byte(files.secret)) != nil || len(keys.Entries) == 0 {
			return nil, fmt.Errorf("%s is not a keytab, or is cut short: `klist -k` should list its principals", k.KeytabFile)
		}
		if name, realm, err = findPrincipal(keys, name, realm); err != nil {
			return nil, fmt.Errorf("the keytab %s %w", k.KeytabFile, err)
		}
		made = client.NewWithKeytab(name, realm, keys, conf, client.DisablePAFXFAST(k.NoFAST))
	}
	if realm == "" {
		return nil, fmt.Errorf("%s has no default_realm: set --gssapi-realm", k.ConfigFile)
	}
	hasKDC := func(r config.Realm) bool { return r.Realm == realm && len(r.KDC) > 0 }
	if !conf.LibDefaults.DNSLookupKDC && !slices.ContainsFunc(conf.Realms, hasKDC) {
		return nil, fmt.Errorf("%s gives no KDC for the realm %s: list one under [realms] in that very file, or set dns_lookup_kdc = true", k.ConfigFile, realm)
	}
	return made, nil
}

// findPrincipal gives the one that has this name and realm, either of which may be empty.
func findPrincipal(keys *keytab.Keytab, name, realm string) (foundName, foundRealm string, err error) {
	var all, matching []string
	for _, entry := range keys.Entries {
		itsName, itsRealm := strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm
		principal := itsName + "@" + itsRealm
		if slices.Contains(all, principal) {
			continue
		}
		all = append(all, principal)
		if cmp.Or(name, itsName) == itsName && cmp.Or(realm, itsRealm) == itsRealm {
			matching, foundName, foundRealm = append(matching, principal), itsName, itsRealm
		}
	}
	switch len(matching) {
	case 0:
		return "", "", fmt.Errorf("has no key for the user %s in the realm %s: it has %s", cmp.Or(name, "*"), cmp.Or(realm, "*"), strings.Join(all, ", "))
	case 1:
		return foundName, foundRealm, nil
	}
	return "", "", fmt.Errorf("has %s: choose one with --gssapi-username", strings.Join(matching, ", "))
}
