version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Of this module's packages, each may import only those that docs/architecture.md gives it.
    depguard:
      rules:
        cidr:
          list-mode: lax
          files: ["**/cidr/*.go", "!$test"]
          deny: &module [{pkg: github.com/zoneproxy/zoneproxy/, desc: not in the layout}]
        routing:
          list-mode: lax
          files: ["**/routing/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/cidr$
          deny: *module
        library:
          list-mode: lax
          files: ["**/routing/library/*.go", "!$test"]
          deny: *module
        topology:
          list-mode: lax
          files: ["**/routing/topology/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/internal/moment$
          deny: *module
        decisions:
          list-mode: lax
          files: ["**/routing/consumer/*.go", "**/routing/producer/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/routing$
            - github.com/zoneproxy/zoneproxy/routing/library$
            - github.com/zoneproxy/zoneproxy/routing/topology$
            - github.com/zoneproxy/zoneproxy/internal/moment$
          deny: *module
        relay:
          list-mode: lax
          files: ["**/proxy/internal/relay/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/internal/wire$
            - github.com/zoneproxy/zoneproxy/internal/socket$
            - github.com/zoneproxy/zoneproxy/internal/ending$
          deny: *module
        side:
          list-mode: lax
          files: ["**/proxy/internal/side/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/internal/upstream$
            - github.com/zoneproxy/zoneproxy/internal/wire$
            - github.com/zoneproxy/zoneproxy/internal/socket$
            - github.com/zoneproxy/zoneproxy/internal/ending$
          deny: *module
        upstream:
          list-mode: lax
          files: ["**/internal/upstream/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/routing/topology$
            - github.com/zoneproxy/zoneproxy/internal/wire$
            - github.com/zoneproxy/zoneproxy/internal/socket$
            - github.com/zoneproxy/zoneproxy/internal/ending$
            - github.com/zoneproxy/zoneproxy/internal/codec$
            - github.com/zoneproxy/zoneproxy/internal/moment$
          deny: *module
        endpoint:
          list-mode: lax
          files: ["**/internal/endpoint/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/routing/topology$
          deny: *module
        stats:
          list-mode: lax
          files: ["**/internal/stats/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/routing$
            - github.com/zoneproxy/zoneproxy/internal/ending$
          deny: *module
        codec:
          list-mode: lax
          files: ["**/internal/codec/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/internal/ending$
          deny: *module
        socket-and-ending:
          list-mode: lax
          files: ["**/internal/socket/*.go", "**/internal/ending/*.go", "!$test"]
          allow:
            - github.com/zoneproxy/zoneproxy/internal/wire$
          deny: *module
        wire-and-moment:
          list-mode: lax
          files: ["**/internal/wire/*.go", "**/internal/moment/*.go", "!$test"]
          deny: *module
        session:
          list-mode: lax
          files: ["**/proxy/internal/session/*.go"]
          deny: [{pkg: github.com/zoneproxy/zoneproxy/proxy$, desc: not in the layout}]
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
