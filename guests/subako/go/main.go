// The tools of a Subako package with no SDK.
package main

import (
	"fmt"
	"net/url"
	"os"
	"strings"
)

type arguments struct{ Name, Text, Path string }

var tools = []tool{
	{"save", "Saves a note on the session's volume.", []string{"name", "text"}, save},
	{"read", "Reads a note, an asset or a skill.", []string{"path"}, read},
	{"greet", "Greets someone in the words of the package's template.", []string{"name"}, greet},
	{"show", "Shows the model an image from the volume.", []string{"path"}, show},
	{"crash", "Panics, to show what a crash looks like.", []string{"text"}, crash},
}

func save(args arguments) (object, []object, error) {
	path := "/volume/tmp/notes/" + args.Name
	err := os.MkdirAll("/volume/tmp/notes", 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(args.Text), 0o644)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	return object{"path": path}, nil, nil
}

func read(args arguments) (object, []object, error) {
	text, err := os.ReadFile(args.Path)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read %s: %w", args.Path, err)
	}
	return object{"text": string(text)}, nil, nil
}

func greet(args arguments) (object, []object, error) {
	template, err := os.ReadFile("/package/templates/greeting.txt")
	text := strings.ReplaceAll(strings.TrimSpace(string(template)), "{name}", args.Name)
	return object{"text": text}, nil, err
}

func show(args arguments) (object, []object, error) {
	link := url.URL{Scheme: "volume", Path: strings.TrimPrefix(args.Path, "/volume")}
	image := object{"type": "resource_link", "name": "image", "uri": link.String()}
	return object{"path": args.Path}, []object{image}, nil
}

func crash(args arguments) (object, []object, error) {
	panic(args.Text)
}
