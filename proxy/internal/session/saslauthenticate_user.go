package session

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Each of these gives the user that a mechanism's first token claims to be, or "". The broker is the judge of the claim.

// plainUser reads RFC 4616: an identity to act as, the user and the password.
func plainUser(token string) string {
	if fields := strings.SplitN(token, "\x00", 4); len(fields) == 3 {
		return fields[1]
	}
	return ""
}

// scramUser reads RFC 5802: a flag, an identity to act as, and then the user.
func scramUser(token string) string {
	if fields := strings.SplitN(token, ",", 4); len(fields) == 4 && strings.HasPrefix(fields[2], "n=") {
		return strings.NewReplacer("=2C", ",", "=3D", "=").Replace(fields[2][2:])
	}
	return ""
}

// bearerUser reads RFC 7628, and takes a JWT's subject, as brokers do by default.
func bearerUser(token string) string {
	_, bearer, _ := strings.Cut(token, "\x01auth=Bearer ")
	bearer, _, _ = strings.Cut(bearer, "\x01")
	parts := strings.SplitN(bearer, ".", 4)
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Subject string `json:"sub"`
	}
	if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	return claims.Subject
}
