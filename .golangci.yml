version: "2"

linters:
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, intrange, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      # What is deprecated for other programs alone.
      - {linters: [staticcheck], text: "SA1019: .*pluralrm's own commands"}
  settings:
    depguard:
      # The floors of docs/architecture.md. Tests may import anything.
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: &below [{pkg: pluralrm/, desc: a package imports only its own floor and those before it}]
          allow: [pluralrm/internal/base]
        data:
          files: ["**/data/*.go", "**/data/internal/**", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/base, pluralrm/data]
        head:
          files: ["**/internal/head/**", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/base, pluralrm/data, pluralrm/internal/head]
        model:
          files: ["**/model/*.go", "**/checkpoints/*.go", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/base, pluralrm/internal/head, pluralrm/model]
        panel:
          files: ["**/internal/panel/**", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/base, pluralrm/data, pluralrm/internal/head, pluralrm/model, pluralrm/internal/panel]
        eval:
          files: ["**/eval/*.go", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/, pluralrm/data, pluralrm/model]
        train:
          files: ["**/train/*.go", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/, pluralrm/data, pluralrm/model, pluralrm/checkpoints, pluralrm/eval]
        applications:
          files: ["**/cmd/internal/**", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal/, pluralrm/data, pluralrm/model, pluralrm/checkpoints, pluralrm/eval, pluralrm/train, pluralrm/cmd/internal]
        arrow:
          files: ["!**/data/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/apache/arrow, desc: only data imports Arrow}]
        gorgonia:
          files: ["!**/internal/head/graph/*.go"]
          list-mode: lax
          deny: [{pkg: gorgonia.org, desc: only internal/head/graph imports gorgonia}]
        training-graph:
          files: ["!**/train/*.go", "!**/internal/head/graph/*.go"]
          list-mode: lax
          deny: [{pkg: pluralrm/internal/head/graph, desc: only train imports the graph}]

formatters:
  enable: [gofmt]
