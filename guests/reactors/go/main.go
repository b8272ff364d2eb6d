// A reactor in Go, built with GOOS=wasip1 GOARCH=wasm and -buildmode=c-shared.
package main

import (
	"encoding/json"
	"unsafe"
)

const info = 1

//go:wasmimport embabel call
func hostCall(request string) uint64

//go:wasmimport embabel log
func hostLog(level int32, message string)

// The collector cannot see the host's pointers, so buffers are kept here.
var buffers = map[uint32][]byte{}

func keep(buffer []byte) uint32 {
	ptr := uint32(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))))
	buffers[ptr] = buffer
	return ptr
}

//go:wasmexport embabel_alloc
func alloc(size uint32) uint32 {
	return keep(make([]byte, size))
}

//go:wasmexport embabel_dispatch
func dispatch(function, args string) uint64 {
	switch function {
	case "t.echo":
		return respond("result", json.RawMessage(args))
	case "t.log":
		hostLog(info, args)
		return respond("result", nil)
	case "t.relay":
		// The reply is an envelope, already packed.
		return hostCall(args)
	case "t.fail":
		return respond("error", "failed on purpose")
	case "t.trap":
		panic("trapped on purpose")
	}
	return respond("error", "no such function")
}

func respond(key string, value any) uint64 {
	response, err := json.Marshal(map[string]any{key: value})
	if err != nil {
		panic(err)
	}
	return uint64(keep(response))<<32 | uint64(len(response))
}

func main() {}
