// A command in Go, built with GOOS=wasip1 GOARCH=wasm.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
)

var stdin = bufio.NewReader(os.Stdin)

func main() {
	var request struct {
		Function string
		Args     json.RawMessage
	}
	if err := json.Unmarshal(readLine(), &request); err != nil {
		panic(err)
	}
	fmt.Printf("\x00embabel:result\x00%s\n", dispatch(request.Function, request.Args))
}

func dispatch(function string, args json.RawMessage) string {
	switch function {
	case "t.echo":
		return fmt.Sprintf(`{"result":%s}`, args)
	case "t.log":
		fmt.Printf("%s\n", args)
		return `{"result":null}`
	case "t.relay":
		fmt.Printf("\x00embabel:call\x00%s\n", args)
		return string(readLine())
	case "t.fail":
		return `{"error":"failed on purpose"}`
	case "t.trap":
		panic("trapped on purpose")
	}
	return `{"error":"no such function"}`
}

func readLine() []byte {
	line, err := stdin.ReadBytes('\n')
	if err != nil {
		panic(err)
	}
	return line[:len(line)-1]
}
