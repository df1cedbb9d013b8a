// Package syntax turns the one-line usage of a command into the tree that
// COMMAND DOCS reports, from which redis-cli makes its hints.
//
//	key [NOMKSTREAM] [LIMIT count#] <MAXLEN | MINID> <field value>...
//
// A word with a lower-case letter is a value, a whole number if it ends in #.
// Any other word is a keyword. Square brackets mark an optional part, and angle
// brackets only group. | separates alternatives, and ... repeats the item before it.
//
// It imports no other package of Weir's.
package syntax

import "strings"

// Arg is one argument, or a group of them.
type Arg struct {
	Name, Type, Token  string
	Optional, Multiple bool
	Args               []Arg
}

// Parse reads a usage. It is meant for the command table, and trusts its input.
func Parse(usage string) []Arg {
	words := strings.Fields(strings.NewReplacer("[", " [ ", "]", " ] ", "<", " < ", ">", " > ", "...", " ... ").Replace(usage))
	return sequence(&words)
}

// sequence reads up to the next | or closing bracket.
func sequence(words *[]string) (args []Arg) {
	for len(*words) > 0 && !strings.Contains("|]>", (*words)[0]) {
		word := (*words)[0]
		*words = (*words)[1:]
		switch {
		case word == "...":
			args[len(args)-1].Multiple = true
		case word == "[" || word == "<":
			arg := group(words)
			arg.Optional = word == "["
			args = append(args, arg)
		case word == strings.ToUpper(word):
			args = append(args, Arg{Name: strings.ToLower(word), Type: "pure-token", Token: word})
		default:
			args = append(args, value(word))
		}
	}
	return args
}

func value(word string) Arg {
	if name, ok := strings.CutSuffix(word, "#"); ok {
		return Arg{Name: name, Type: "integer"}
	}
	if strings.HasSuffix(word, "key") {
		return Arg{Name: word, Type: "key"}
	}
	return Arg{Name: word, Type: "string"}
}

// group reads alternatives and the bracket that closes them.
func group(words *[]string) Arg {
	var choices []Arg
	for more := true; more; *words = (*words)[1:] {
		choices = append(choices, joined(sequence(words)))
		more = (*words)[0] == "|"
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return Arg{Name: choices[0].Name, Type: "oneof", Args: choices}
}

func joined(args []Arg) Arg {
	if len(args) == 1 {
		return args[0]
	}
	if len(args) == 2 && args[0].Type == "pure-token" && !args[0].Optional && args[1].Token == "" && !args[1].Optional {
		args[1].Token = args[0].Token
		return args[1]
	}
	return Arg{Name: args[0].Name, Type: "block", Args: args}
}
