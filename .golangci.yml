version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    depguard: # imports run one way: cmd, adapters, broker, then core, wal and config, then internal
      rules:
        adapters:
          files: ["${base-path}/adapters/**", "!$test"]
          deny:
            - {pkg: github.com/weirmq/weir/cmd, desc: an adapter works through the broker}
            - {pkg: github.com/weirmq/weir/wal, desc: an adapter works through the broker}
        broker:
          files: ["${base-path}/broker/**", "!$test"]
          deny:
            - {pkg: github.com/weirmq/weir/cmd, desc: the broker knows no protocol}
            - {pkg: github.com/weirmq/weir/adapters, desc: the broker knows no protocol}
        broker-parts: # package broker joins them
          files: ["${base-path}/broker/internal/**", "!$test"]
          deny:
            - {pkg: github.com/weirmq/weir/broker$, desc: the parts of the broker do not know the whole}
            - {pkg: github.com/weirmq/weir/broker/internal/shard, desc: only package broker uses a shard}
            - {pkg: github.com/weirmq/weir/broker/internal/listen, desc: only package broker uses the ports}
            - {pkg: github.com/weirmq/weir/broker/internal/cluster$, desc: only package broker uses consensus}
            - {pkg: github.com/weirmq/weir/broker/internal/catalog, desc: only package broker uses the catalog}
        engine-log-and-config:
          files: ["${base-path}/core/*.go", "${base-path}/core/internal/**", "${base-path}/wal/**", "${base-path}/config/**", "!$test"]
          deny:
            - {pkg: github.com/weirmq/weir/cmd, desc: the broker joins these three}
            - {pkg: github.com/weirmq/weir/adapters, desc: the broker joins these three}
            - {pkg: github.com/weirmq/weir/broker, desc: the broker joins these three}
            - {pkg: github.com/weirmq/weir/core$, desc: the broker joins these three}
            - {pkg: github.com/weirmq/weir/wal$, desc: the broker joins these three}
            - {pkg: github.com/weirmq/weir/config$, desc: the broker joins these three}
        leaves:
          files: ["${base-path}/internal/**", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/weirmq/weir/cmd, desc: internal is below all of these}
            - {pkg: github.com/weirmq/weir/adapters, desc: internal is below all of these}
            - {pkg: github.com/weirmq/weir/broker, desc: internal is below all of these}
            - {pkg: github.com/weirmq/weir/core, desc: internal is below all of these}
            - {pkg: github.com/weirmq/weir/wal, desc: internal is below all of these}
            - {pkg: github.com/weirmq/weir/config, desc: internal is below all of these}
        testkit:
          files: ["$all", "!${base-path}/internal/testkit/**", "!${base-path}/broker/adaptertest/**", "!$test"]
          deny:
            - {pkg: github.com/weirmq/weir/internal/testkit, desc: it is for tests}
        core-has-no-io:
          files: ["${base-path}/core/**", "!$test"]
          deny:
            - {pkg: os, desc: core has no files}
            - {pkg: net, desc: core has no sockets}
    misspell:
      ignore-rules:
        - mosquitto
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: indent-error-flow
        - name: var-naming
    staticcheck:
      dot-import-whitelist:
        - github.com/weirmq/weir/internal/testkit/accesstest # the tables read better without its name
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
