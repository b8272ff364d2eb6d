// A Subako package with no SDK: an MCP server on stdio, one message a line.
package main

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
)

type object = map[string]any

type arguments struct{ Name, Text, Path string }

type tool struct {
	name, description string
	// run returns the value, and any blocks of content.
	run func(arguments) (object, []object, error)
}

var tools = []tool{
	{"save", "Saves a note on the session's volume.", save},
	{"read", "Reads a note, an asset or a skill.", read},
	{"greet", "Greets someone in the words of the package's template.", greet},
	{"show", "Shows the model an image from the volume.", show},
	{"crash", "Panics, to show what a crash looks like.", crash},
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

// list gives one tool a page, and the cursor is that tool's index.
func list(cursor string) object {
	index, _ := strconv.Atoi(cursor)
	page := object{"tools": []object{{
		"name":        tools[index].name,
		"description": tools[index].description,
		"inputSchema": object{"type": "object"},
	}}}
	if index+1 < len(tools) {
		page["nextCursor"] = strconv.Itoa(index + 1)
	}
	return page
}

func call(name string, args arguments) object {
	err := fmt.Errorf("no tool is named %s", name)
	for _, tool := range tools {
		if tool.name != name {
			continue
		}
		var value object
		var content []object
		if value, content, err = tool.run(args); err == nil {
			return object{"structuredContent": value, "content": append([]object{}, content...)}
		}
	}
	return object{"isError": true, "content": []object{{"type": "text", "text": err.Error()}}}
}

func main() {
	requests, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name, Cursor string
				Arguments    arguments
			}
		}
		if requests.Decode(&request) != nil {
			return
		}
		var result object
		switch request.Method {
		case "server/discover":
			result = object{
				"supportedVersions": []string{"2026-07-28"},
				"capabilities":      object{"tools": object{}},
			}
		case "tools/list":
			result = list(request.Params.Cursor)
		default:
			result = call(request.Params.Name, request.Params.Arguments)
		}
		result["resultType"] = "complete"
		if answers.Encode(object{"jsonrpc": "2.0", "id": request.ID, "result": result}) != nil {
			return
		}
	}
}
