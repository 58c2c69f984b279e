version: "2"

linters:
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, intrange, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # The layers of docs/architecture.md. Tests may import anything.
      rules:
        internal:
          files: ["**/internal/**", "!**/cmd/**", "!**/data/**", "!$test"]
          list-mode: lax
          deny: &below [{pkg: pluralrm/, desc: a package imports only its own layer and those before it}]
          allow: [pluralrm/internal]
        data:
          files: ["**/data/**", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal, pluralrm/data]
        model:
          files: ["**/model/*.go", "**/checkpoints/*.go", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal, pluralrm/model] # not data, so that scoring links no Arrow
        annotators:
          files: ["**/annotators/**", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal, pluralrm/data, pluralrm/model, pluralrm/annotators]
        eval-and-train:
          files: ["**/eval/*.go", "**/train/*.go", "!$test"]
          list-mode: lax
          deny: *below
          allow: [pluralrm/internal, pluralrm/data, pluralrm/model, pluralrm/checkpoints, pluralrm/annotators, pluralrm/eval]
        arrow:
          files: ["!**/data/**", "!**/internal/sink/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/apache/arrow, desc: only data and the writers import Arrow}]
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
