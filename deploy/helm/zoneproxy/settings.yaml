# Written by: go test ./internal/config -run Reference -update
reloads: [advertise, advertise-zone, cidr-blocks, cidr-blocks-file, cidr-match, zone, zone-alias, override, steer-above, mode, log-level]
secret: [proxy-listener-key-password, tls-client-key-password, sasl-password, sasl-oauth-client-secret, gssapi-password]
