// Command pluralrm trains and runs reward heads that keep annotators' disagreement.
package main

import (
	"os"

	"pluralrm/cmd"
)

func main() { os.Exit(cmd.Main()) }
