package main

import (
	"errors"
	"os"
	"strings"
)

// arguments has a field for each argument of any tool.
type arguments struct{ Name string }

var tools = []tool{
	{"greet", "Greets someone.", []string{"name"}, greet},
}

func greet(args arguments) (object, []object, error) {
	if args.Name == "" {
		return nil, nil, errors.New("the name is empty")
	}
	template, err := os.ReadFile("/package/greeting.txt")
	text := strings.ReplaceAll(strings.TrimSpace(string(template)), "{name}", args.Name)
	return object{"text": text}, nil, err
}
