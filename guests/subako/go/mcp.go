// A Subako module is an MCP server on stdio, with one message a line.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
)

type object = map[string]any

type tool struct {
	name, description string
	// strings names the arguments, all of which are required.
	strings []string
	// run returns the value, and any blocks of content.
	run func(arguments) (object, []object, error)
}

// list gives one tool a page, and the cursor is that tool's index.
func list(cursor string) object {
	index, _ := strconv.Atoi(cursor)
	properties := object{}
	for _, name := range tools[index].strings {
		properties[name] = object{"type": "string"}
	}
	page := object{"tools": []object{{
		"name":        tools[index].name,
		"description": tools[index].description,
		"inputSchema": object{"type": "object", "properties": properties, "required": tools[index].strings},
	}}}
	if index+1 < len(tools) {
		page["nextCursor"] = strconv.Itoa(index + 1)
	}
	return page
}

func call(name string, given json.RawMessage) object {
	err := fmt.Errorf("no tool is named %s", name)
	for _, tool := range tools {
		if tool.name != name {
			continue
		}
		var args arguments
		if err = json.Unmarshal(given, &args); err != nil {
			break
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
				Arguments    json.RawMessage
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
