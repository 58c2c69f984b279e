version: "2"

linters:
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, intrange, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # The import direction of docs/architecture.md. Tests may import anything.
      rules:
        base:
          files: ["**/internal/kernel/*.go", "**/internal/atomicfile/*.go", "**/internal/safetensors/*.go", "**/internal/fault/*.go", "**/internal/stats/*.go", "**/internal/table/*.go", "**/internal/memory/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory]
        data:
          files: ["**/data/*.go", "**/data/internal/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory, pluralrm/internal/chat, pluralrm/data]
        head:
          files: ["**/internal/head/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory]
        graph:
          files: ["**/internal/graph/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory]
        model:
          files: ["**/model/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory, pluralrm/internal/head]
        checkpoints:
          files: ["**/checkpoints/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory, pluralrm/internal/head, pluralrm/model]
        eval:
          files: ["**/eval/*.go", "**/internal/agreement/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory, pluralrm/data, pluralrm/internal/head, pluralrm/model, pluralrm/internal/agreement]
        train:
          files: ["**/train/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/, desc: a package imports only the layers before its own}]
          allow: [pluralrm/internal/kernel, pluralrm/internal/atomicfile, pluralrm/internal/safetensors, pluralrm/internal/fault, pluralrm/internal/stats, pluralrm/internal/table, pluralrm/internal/memory, pluralrm/data, pluralrm/internal/head, pluralrm/internal/graph, pluralrm/model, pluralrm/checkpoints, pluralrm/eval, pluralrm/internal/agreement]
        commands:
          files: ["**/internal/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pluralrm/cmd, desc: nothing imports the commands}]
        arrow:
          files: ["!**/data/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/apache/arrow, desc: only data imports Arrow}]
        gorgonia:
          files: ["!**/internal/graph/*.go"]
          list-mode: lax
          deny: [{pkg: gorgonia.org, desc: only internal/graph imports gorgonia}]
        training-graph:
          files: ["!**/train/*.go", "!**/internal/graph/*.go"]
          list-mode: lax
          deny: [{pkg: pluralrm/internal/graph, desc: only train imports the graph}]

formatters:
  enable: [gofmt]
