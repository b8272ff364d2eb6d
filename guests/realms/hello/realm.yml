name: hello
