package cli

import "github.com/spf13/cobra"

// addCompletionExamples gives the library's own commands an example, as all of ours have.
func addCompletionExamples(root *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(tidemark completion bash)",
		"zsh":        "  source <(tidemark completion zsh)",
		"fish":       "  tidemark completion fish | source",
		"powershell": "  tidemark completion powershell | Out-String | Invoke-Expression",
	}
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = examples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}
