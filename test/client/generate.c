/* A user's C program on the installed scheduler. It prints greedy ids from the simulator.
 *
 *   generate ENGINE COUNT ID...
 */
#include <ridgeline/generation.h>

#include <stdio.h>
#include <stdlib.h>

enum { longestPrompt = 64 };

static void check(rl_status status) {
  if (status != RL_OK) {
    fprintf(stderr, "error: %s\n", rl_last_error());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc < 4 || argc - 3 > longestPrompt) {
    fprintf(stderr, "usage: generate ENGINE COUNT ID...\n");
    return 2;
  }
  int32_t prompt[longestPrompt];
  rl_request request = {
      .size = sizeof(request), .prompt = prompt, .max_new_tokens = strtoll(argv[2], NULL, 10)};
  for (int index = 3; index < argc; ++index)
    prompt[request.prompt_length++] = (int32_t)strtol(argv[index], NULL, 10);

  rl_engine_options options = {.size = sizeof(options), .device = "sim"};
  rl_engine *engine;
  rl_generator *generator;
  check(rl_engine_load_file(argv[1], &options, &engine));
  check(rl_generator_create(engine, NULL, &generator));
  check(rl_generator_submit(generator, &request, NULL));

  rl_event event = {.size = sizeof(event)};
  while (event.finish == RL_FINISH_NONE) {
    size_t count;
    check(rl_generator_step(generator, &count));
    if (count == 0)
      continue;
    check(rl_generator_get_event(generator, 0, &event));
    printf("%d%s", (int)event.token, event.finish == RL_FINISH_NONE ? "," : "\n");
  }

  rl_generator_destroy(generator);
  rl_engine_destroy(engine);
  return 0;
}
