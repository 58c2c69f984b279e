package cmd

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"pluralrm/internal/fault"
)

// applyConfig sets, from the YAML file of a command's --config, each flag that
// the command line did not. A list or a map repeats its flag. A key that
// names a command opens a section for that command alone.
func applyConfig(c *cobra.Command) error {
	flags := c.Flags()
	config := flags.Lookup("config")
	if config == nil || config.Value.String() == "" {
		return nil
	}
	path := config.Value.String()
	text, err := os.ReadFile(path)
	if err != nil {
		return fault.Badf("--config: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return fault.Badf("%s: %w", path, err)
	}
	if len(document.Content) == 0 {
		return nil
	}
	settings := document.Content[0]
	if settings.Kind != yaml.MappingNode {
		return fault.Badf("%s: write one setting a line, as in 'hidden: 128'", path)
	}
	return applySettings(c, c.Root(), path, settings)
}

// section returns the subcommand of parent that a setting is the section of, or nil.
func section(parent *cobra.Command, key, value *yaml.Node) *cobra.Command {
	for _, sub := range parent.Commands() {
		if sub.Name() == key.Value && (value.Kind == yaml.MappingNode || value.Tag == "!!null") {
			return sub
		}
	}
	return nil
}

// takes reports whether c or a command under it has a flag.
func takes(c *cobra.Command, name string) bool {
	return c.Flags().Lookup(name) != nil || slices.ContainsFunc(c.Commands(), func(sub *cobra.Command) bool { return takes(sub, name) })
}

// applySettings applies those that stand under scope, after c's own section
// among them. Beside sections, a setting applies to the commands that have it.
func applySettings(c, scope *cobra.Command, path string, settings *yaml.Node) error {
	flags, shared := c.Flags(), false
	for i := 0; i < len(settings.Content); i += 2 {
		sub := section(scope, settings.Content[i], settings.Content[i+1])
		if shared = shared || sub != nil; sub != nil && (sub == c || sub == c.Parent()) {
			if err := applySettings(c, sub, path, settings.Content[i+1]); err != nil {
				return err
			}
		}
	}
	seen := map[string]bool{}
	for i := 0; i < len(settings.Content); i += 2 {
		key := settings.Content[i]
		name := strings.ReplaceAll(strings.TrimPrefix(key.Value, "--"), "_", "-")
		flag := flags.Lookup(name)
		if len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		}
		switch {
		case section(scope, key, settings.Content[i+1]) != nil || flag == nil && shared && takes(scope, name):
			continue
		case flag == nil || name == "config" || name == "help":
			return fault.Badf("%s, line %d: %q is not a flag of %s", path, key.Line, key.Value, c.Name())
		case seen[flag.Name]:
			return fault.Badf("%s, line %d: %s is set twice; keep one", path, key.Line, flag.Name)
		}
		seen[flag.Name] = true
		if flag.Changed {
			continue
		}
		values, ok := flagValues(settings.Content[i+1], flag.Value.Type())
		if !ok {
			return fault.Badf("%s, line %d: %s takes a plain value", path, key.Line, flag.Name)
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				return fault.Badf("%s, line %d: %w", path, key.Line, err)
			}
		}
	}
	return nil
}

// flagValues spells a YAML value as the command line would, for a flag of the given type.
func flagValues(node *yaml.Node, flagType string) (values []string, ok bool) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.ScalarNode {
		var truth bool
		switch {
		case node.Tag == "!!null":
			return nil, true
		case flagType == "bool" && node.Decode(&truth) == nil: // yes, no, on and off too
			return []string{map[bool]string{true: "true", false: "false"}[truth]}, true
		}
		return []string{node.Value}, true
	}
	for i, child := range node.Content {
		switch {
		case child.Kind != yaml.ScalarNode:
			return nil, false
		case node.Kind == yaml.MappingNode && i%2 == 1:
			values[len(values)-1] += "=" + child.Value
		default:
			values = append(values, child.Value)
		}
	}
	return values, flagType == "stringArray" || flagType == "stringSlice"
}
