/* Continues two prompts together from C, and prints each token as it comes. The first is greedy.
 * The second is sampled, and joins while the first is under way.
 *
 *   generate model.engine [cuda | cuda:N | sim | auto]
 */
#include <ridgeline/generation.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(rl_status status) {
  if (status != RL_OK) {
    fprintf(stderr, "error: %s\n", rl_last_error());
    exit(1);
  }
}

/* Runs one step, and returns how many requests it ended. */
static int step(rl_generator *generator) {
  size_t count;
  int ended = 0;
  check(rl_generator_step(generator, &count));
  for (size_t index = 0; index < count; ++index) {
    rl_event event = {.size = sizeof(event)};
    check(rl_generator_get_event(generator, index, &event));
    const char *name = event.user_data;
    if (event.token >= 0)
      printf("%s: %" PRId32 "\n", name, event.token);
    if (event.finish != RL_FINISH_NONE) {
      printf("%s ends (%s): %s\n", name, rl_finish_name(event.finish), event.message);
      ++ended;
    }
  }
  return ended;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) {
    fprintf(stderr, "usage: %s ENGINE [DEVICE]\n", argv[0]);
    return 2;
  }

  rl_engine_options where = {.size = sizeof(where), .device = argc > 2 ? argv[2] : "cuda"};
  rl_generator_options options = {.size = sizeof(options), .cache_tokens = 256};
  rl_engine *engine;
  rl_generator *generator;
  check(rl_engine_load_file(argv[1], &where, &engine));
  check(rl_generator_create(engine, &options, &generator));

  const int32_t prompt[] = {1, 2, 3};
  rl_request request = {.size = sizeof(request),
                        .prompt = prompt,
                        .prompt_length = 3,
                        .max_new_tokens = 6,
                        .user_data = "greedy"};
  check(rl_generator_submit(generator, &request, NULL));
  int ended = step(generator);

  request.temperature = 0.8F;
  request.top_p = 0.95F;
  request.seed = 7;
  request.user_data = "sampled";
  check(rl_generator_submit(generator, &request, NULL));
  while (ended < 2)
    ended += step(generator);

  rl_generator_destroy(generator);
  rl_engine_destroy(engine);
  return 0;
}
