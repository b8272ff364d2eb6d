// Usage: peer MODULE FUNCTION INPUT_BYTES OUTPUT_BYTES
//
// For each line on stdin, it spends that many milliseconds making new Extism plugins from a
// compiled one and calling each once. It prints a line of their times in nanoseconds.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The library comes without its header, so these are the parts of its C API that we use.
enum type { I32, I64 };
struct value {
  enum type type;
  uint64_t bits;
};
typedef void host_function(void *plugin, const struct value *inputs, uint64_t input_count,
                           struct value *outputs, uint64_t output_count, void *data);
void *extism_function_new(const char *name, const enum type *inputs, uint64_t input_count,
                          const enum type *outputs, uint64_t output_count, host_function *function,
                          void *data, void (*free_data)(void *));
void *extism_compiled_plugin_new(const uint8_t *wasm, uint64_t size, void **functions,
                                 uint64_t function_count, bool with_wasi, char **error);
void *extism_plugin_new_from_compiled(const void *compiled, char **error);
int32_t extism_plugin_call(void *plugin, const char *function, const uint8_t *input, uint64_t size);
uint64_t extism_plugin_output_length(void *plugin);
const uint8_t *extism_plugin_output_data(void *plugin);
void extism_plugin_free(void *plugin);
uint8_t *extism_current_plugin_memory(void *plugin);
uint64_t extism_current_plugin_memory_alloc(void *plugin, uint64_t size);
uint64_t extism_current_plugin_memory_length(void *plugin, uint64_t offset);

static void require(bool holds, const char *otherwise) {
  if (!holds) {
    fprintf(stderr, "%s\n", otherwise);
    exit(1);
  }
}

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// Answers with a copy of the request.
static void gateway(void *plugin, const struct value *inputs, uint64_t input_count,
                    struct value *outputs, uint64_t output_count, void *data) {
  (void)input_count, (void)output_count, (void)data;
  uint64_t size = extism_current_plugin_memory_length(plugin, inputs[0].bits);
  outputs[0].bits = extism_current_plugin_memory_alloc(plugin, size);
  uint8_t *memory = extism_current_plugin_memory(plugin);
  memcpy(memory + outputs[0].bits, memory + inputs[0].bits, size);
}

static void *compile(const char *path) {
  static uint8_t wasm[1 << 16];
  FILE *file = fopen(path, "rb");
  require(file, "the module cannot be opened");
  size_t size = fread(wasm, 1, sizeof wasm, file);
  require(feof(file), "the module is too large");
  enum type offset = I64;
  void *function = extism_function_new("gateway", &offset, 1, &offset, 1, gateway, NULL, NULL);
  char *error = NULL;
  void *compiled = extism_compiled_plugin_new(wasm, size, &function, 1, true, &error);
  require(compiled, error);
  return compiled;
}

int main(int count, char **args) {
  require(count == 5, "usage: peer MODULE FUNCTION INPUT_BYTES OUTPUT_BYTES");
  void *compiled = compile(args[1]);
  size_t input_size = strtoul(args[3], NULL, 10);
  size_t output_size = strtoul(args[4], NULL, 10);
  uint8_t *input = memset(malloc(input_size + 1), 'x', input_size);
  // The output is copied out, as an embedder must before it frees the plugin. The pointer is
  // volatile so that the compiler keeps the copy.
  uint8_t *volatile output = malloc(output_size + 1);

  for (long long milliseconds; scanf("%lld", &milliseconds) == 1;) {
    for (long long start = now(), end = start + milliseconds * 1000000; start < end; start = now()) {
      char *error = NULL;
      void *plugin = extism_plugin_new_from_compiled(compiled, &error);
      require(plugin, error);
      require(extism_plugin_call(plugin, args[2], input, input_size) == 0, "the call failed");
      require(extism_plugin_output_length(plugin) == output_size, "the output has another size");
      memcpy(output, extism_plugin_output_data(plugin), output_size);
      extism_plugin_free(plugin);
      printf("%lld ", now() - start);
    }
    puts("");
    fflush(stdout);
  }
  return 0;
}
