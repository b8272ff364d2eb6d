// A command in C, for wasm32-wasi.

#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Nothing is ever freed, because the instance serves one call.
static char *read_line(void) {
  char *line = NULL;
  size_t capacity = 0;
  ssize_t len = getline(&line, &capacity, stdin);
  if (len <= 0) {
    exit(1);
  }
  line[len - 1] = '\0';
  return line;
}

// Starts a frame. The rest of the line is its JSON.
static void frame(const char *kind) { printf("%cembabel:%s%c", 0, kind, 0); }

static void respond(const char *envelope) {
  frame("result");
  puts(envelope);
}

int main(void) {
  // With no JSON parser to hand, this relies on the host writing the request as
  // {"function":"NAME","args":ARGS}.
  char *line = read_line();
  char function[64];
  int start = 0;
  if (sscanf(line, "{\"function\":\"%63[^\"]\",\"args\":%n", function, &start) != 1 || !start) {
    return 1;
  }
  char *args = line + start;
  args[strlen(args) - 1] = '\0';

  if (strcmp(function, "t.echo") == 0) {
    frame("result");
    printf("{\"result\":%s}\n", args);
  } else if (strcmp(function, "t.log") == 0) {
    puts(args);
    respond("{\"result\":null}");
  } else if (strcmp(function, "t.relay") == 0) {
    frame("call");
    puts(args);
    fflush(stdout);
    respond(read_line());
  } else if (strcmp(function, "t.fail") == 0) {
    respond("{\"error\":\"failed on purpose\"}");
  } else if (strcmp(function, "t.trap") == 0) {
    abort();
  } else {
    respond("{\"error\":\"no such function\"}");
  }
  return 0;
}
