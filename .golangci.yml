version: "2"

linters:
  enable: [bodyclose, copyloopvar, errorlint, funlen, gocritic, nilnesserr, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    funlen: {lines: 60, statements: -1, ignore-comments: true}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
