package config

import "go.yaml.in/yaml/v4"

// Format is the kind of file that an export to a folder writes.
type Format string

// The choices for `format:`.
const (
	FormatJSONLines Format = "jsonl"
	FormatCSV       Format = "csv"
	FormatXML       Format = "xml"
	FormatParquet   Format = "parquet"
)

func (r *reader) fileFormat(n *yaml.Node) Format {
	return Format(r.choice(n, string(FormatJSONLines), string(FormatCSV), string(FormatXML), string(FormatParquet)))
}
