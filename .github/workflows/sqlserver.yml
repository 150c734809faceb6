name: SQL Server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        release: ["2019", "2022"]
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:${{ matrix.release }}-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_SA_PASSWORD: Tidemark_Test1
        ports: ["1433:1433"]
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Tidemark_Test1 -Q 'SELECT 1'"
          --health-interval 5s --health-retries 30
    env:
      TIDEMARK_TEST_SQLSERVER: sqlserver://sa:Tidemark_Test1@127.0.0.1:1433?trustservercertificate=yes
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: sudo apt-get update && sudo apt-get install -y postgresql
      - run: go test -v -timeout 40m ./internal/engine/sqlserver
      - run: go test -v -run '/sqlserver' ./internal/event ./internal/history ./internal/server/odata
