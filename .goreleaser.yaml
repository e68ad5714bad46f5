version: 2
project_name: magpie

builds:
  - main: ./cmd/magpie
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/org/magpie-action/internal/version.Version=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

# action/install.sh downloads the archives and the checksums by these names.
archives:
  - name_template: "magpie_{{ .Os }}_{{ .Arch }}"
checksum:
  name_template: checksums.txt

changelog:
  use: github-native
