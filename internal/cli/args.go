package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file lets a command line be written as it is for AMD's Magpie, whose
// parser takes some flags before the command, and any flag by a prefix.

// globalFlags may come before the command.
func globalFlags(root *cobra.Command) *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.StringP("config", "c", "", "")
	f.BoolP("verbose", "v", false, "")
	f.StringP("environment", "e", "", "")
	f.StringP("workers", "w", "", "")
	f.String("docker-image", "", "")
	root.InitDefaultHelpFlag()
	f.AddFlagSet(root.Flags())
	return f
}

// addWorkersFlag gives the commands that AMD's tool has too a flag that does
// nothing there either.
func addWorkersFlag(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if slices.Contains([]string{"analyze", "compare", "benchmark"}, cmd.Name()) && cmd.Flags().Lookup("workers") == nil {
			cmd.Flags().IntP("workers", "w", 1, "has no effect: kernels take turns on a device, whatever this `number`")
		}
	}
}

// arrange returns the command that args name, and args with the global flags
// after that name and every flag spelt in full.
func arrange(root *cobra.Command, args []string) (*cobra.Command, []string, error) {
	leading, rest, err := spell(globalFlags(root), args, true)
	if err != nil {
		return root, nil, err
	}
	own := slices.DeleteFunc(slices.Clone(leading), func(flag []string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(flag[0], "--"), "=")
		return root.Flags().Lookup(name) == nil && name != "-h"
	})
	if slices.ContainsFunc(own, func(flag []string) bool { return flag[0] == "--gpu-info" }) || len(rest) == 0 && len(leading) > 0 && globalFlags(root).Parse(slices.Concat(leading...)) == nil {
		return root, append([]string{}, slices.Concat(own...)...), nil
	}
	cmd, depth := root, 0
	for ; depth < len(rest); depth++ {
		i := slices.IndexFunc(cmd.Commands(), func(c *cobra.Command) bool { return c.Name() == rest[depth] || c.HasAlias(rest[depth]) })
		if i < 0 {
			break
		}
		cmd = cmd.Commands()[i]
	}
	if cmd.DisableFlagParsing {
		return cmd, args, nil
	}
	cmd.InitDefaultHelpFlag()
	cmd.InheritedFlags() // adds them to the command's own
	words, _, err := spell(cmd.Flags(), rest[depth:], false)
	if cmd == root {
		return root, append([]string{}, slices.Concat(slices.Concat(words...), slices.Concat(leading...))...), err
	}
	return cmd, slices.Concat(rest[:depth], slices.Concat(leading...), slices.Concat(words...)), err
}

// spell groups each flag with its value, and completes the names that are
// prefixes. With leading set, it stops at the first word that is not a flag.
func spell(flags *pflag.FlagSet, args []string, leading bool) (groups [][]string, rest []string, err error) {
	for len(args) > 0 {
		arg, takesNext := args[0], false
		switch {
		case leading && (arg == "--" || !strings.HasPrefix(arg, "-")):
			return groups, args, nil
		case arg == "--":
			return append(groups, args), nil, nil
		case strings.HasPrefix(arg, "--"):
			name, _, joined := strings.Cut(arg[2:], "=")
			flag, err := lookUp(flags, name)
			if err != nil {
				return nil, nil, err
			}
			if flag != nil {
				arg, takesNext = "--"+flag.Name+arg[2+len(name):], !joined && flag.NoOptDefVal == ""
			}
		case strings.HasPrefix(arg, "-"):
			for i := 1; i < len(arg); i++ {
				if flag := flags.ShorthandLookup(arg[i : i+1]); flag != nil && flag.NoOptDefVal == "" {
					takesNext = i == len(arg)-1
					break
				}
			}
		}
		group := []string{arg}
		if takesNext && len(args) > 1 {
			group = append(group, args[1])
		}
		groups, args = append(groups, group), args[len(group):]
	}
	return groups, nil, nil
}

// lookUp returns the flag that has the name or alone begins with it, or nil.
func lookUp(flags *pflag.FlagSet, name string) (*pflag.Flag, error) {
	found := flags.Lookup(name)
	if found != nil || name == "" {
		return found, nil
	}
	var names []string
	flags.VisitAll(func(f *pflag.Flag) {
		if strings.HasPrefix(f.Name, name) {
			found, names = f, append(names, "--"+f.Name)
		}
	})
	if len(names) > 1 {
		return nil, fmt.Errorf("--%s may be short for %s: write more of it", name, strings.Join(names, " or "))
	}
	return found, nil
}
