/* The C interface of Ridgeline's scheduler, which generates tokens with an engine that was compiled
 * with --max-sequences and --max-context. Statuses, messages (rl_last_error) and structs that begin
 * with `size` work as in runtime.h.
 *
 * Ownership: the caller destroys each generator that it creates, before or after its engine. A
 * generator copies what a request points to.
 *
 * Threads: a generator starts none. One thread at a time steps it and reads its events. Any thread
 * may submit, cancel, wait, wake or ask for statistics at any time, and does not wait for the
 * device to do so. */
#pragma once

#include "ridgeline/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rl_generator rl_generator;

/* ---- What an engine was compiled for ---- */

typedef struct rl_generation_limits {
  size_t size;
  /* The most requests that one step serves, and the most tokens that it takes from them. */
  int64_t max_sequences;
  int64_t max_step_tokens;
  /* The most tokens that the model reads of one request: its prompt, and all but the last new one.
   */
  int64_t max_context;
  /* Token ids go from 0 to one less than this. */
  int64_t vocabulary_size;
  /* The logits of one position. In most models there is one for each id. */
  int64_t logit_count;
  /* The cache is handed out in pages of this many tokens. */
  int64_t page_tokens;
  /* The most pages that the engine can use. */
  int64_t max_pages;
  /* Over all layers. */
  uint64_t cache_bytes_per_token;
  rl_type cache_type;
} rl_generation_limits;

/* Returns RL_ERROR_INVALID_ARGUMENT for an ordinary engine. The device "none" will do. */
RL_API rl_status rl_engine_get_generation_limits(const rl_engine *engine,
                                                 rl_generation_limits *limits);

/* ---- Generators ---- */

/* Each field that is not 0 is an upper bound, and the engine's own limits apply too. */
typedef struct rl_generator_options {
  size_t size;
  /* The cache's size. Tokens are rounded up to whole pages, and bytes down. */
  int64_t cache_pages;
  int64_t cache_tokens;
  uint64_t cache_bytes;
  /* The cache's share of the device memory that is free. If all four are 0, this is 0.9. */
  double cache_share;
  int64_t max_sequences;
  /* Fewer make smaller chunks of a prompt, which delay the other requests' tokens less. */
  int64_t max_step_tokens;
} rl_generator_options;

/* Allocates a context and the cache. `options` may be NULL. Generators of one engine share its
 * weights. */
RL_API rl_status rl_generator_create(const rl_engine *engine, const rl_generator_options *options,
                                     rl_generator **generator);

/* Drops the requests that have not ended. No other call on it may be under way. NULL is allowed. */
RL_API void rl_generator_destroy(rl_generator *generator);

/* ---- Requests ---- */

typedef struct rl_request {
  size_t size;
  const int32_t *prompt;
  size_t prompt_length;
  /* At least 1. */
  int64_t max_new_tokens;
  /* The request ends once it has generated one of these, which it still reports. */
  const int32_t *stop_tokens;
  size_t stop_token_count;
  /* 0 takes the greatest logit. Above 0, a token is drawn from softmax(logits / temperature). */
  float temperature;
  /* Draw among the k likeliest tokens only. 0 is no limit. */
  int32_t top_k;
  /* Of those, draw among the likeliest whose probabilities reach p. 0 and 1 are no limit. */
  float top_p;
  /* If not 0, each token's event has its logits. That costs a copy from the device. */
  int32_t wants_logits;
  /* A draw depends on this and on the token's position, and not on other requests. */
  uint64_t seed;
  /* Comes back in the request's events, which another thread may see before `id` is known here. */
  void *user_data;
} rl_request;

/* Queues a request for the next step, and gives it an id: 1, 2 and so on. `id` may be NULL.
 *
 * Returns RL_ERROR_INVALID_DATA, with the reason, for a request that cannot run: an empty prompt,
 * one longer than the context or the whole cache, an id outside the vocabulary, or a bad setting.
 * Such a request has no events, and affects no other. */
RL_API rl_status rl_generator_submit(rl_generator *generator, const rl_request *request,
                                     uint64_t *id);

/* Makes the next step end the request, unless it has ended by then. A step that is under way may
 * still give it a token. */
RL_API rl_status rl_generator_cancel(rl_generator *generator, uint64_t id);

/* ---- Steps ---- */

/* Runs the engine once for as many requests as fit, waits for it, and counts the events. There may
 * be none, as in the middle of a long prompt. With no request it returns at once.
 *
 * A step that fails has no events and loses nothing, so it may be tried again. */
RL_API rl_status rl_generator_step(rl_generator *generator, size_t *event_count);

typedef enum rl_finish {
  /* The request goes on. */
  RL_FINISH_NONE = 0,
  RL_FINISH_STOP = 1,
  /* It has `max_new_tokens`, or it fills the context or the whole cache. */
  RL_FINISH_LENGTH = 2,
  RL_FINISH_CANCELLED = 3,
  /* The model gave it no token, as when no logit is finite. */
  RL_FINISH_FAILED = 4
} rl_finish;

/* "none", "stop", "length", "cancelled" or "failed". */
RL_API const char *rl_finish_name(rl_finish finish);

/* A request has one event for each new token, in order, and at most one in a step. Exactly one of
 * its events, the last, has a `finish`. The pointers are valid until the next step. */
typedef struct rl_event {
  size_t size;
  uint64_t request;
  void *user_data;
  /* -1 if the request is cancelled or has failed. */
  int32_t token;
  rl_finish finish;
  /* Why the request ended, for people. It is "" until then. */
  const char *message;
  /* If the request wants them and there is a token, the `logit_count` that it was chosen from,
   * before the temperature. Otherwise NULL. */
  const float *logits;
} rl_event;

/* An event of the latest step. */
RL_API rl_status rl_generator_get_event(const rl_generator *generator, size_t index,
                                        rl_event *event);

/* Sets `*has_work` to 1 if some request has not had its last event, and else to 0. While none has
 * work, it first sleeps until one does, until rl_generator_wake or for `seconds`. Those may be 0,
 * or negative for no limit. */
RL_API rl_status rl_generator_wait(rl_generator *generator, double seconds, int32_t *has_work);

/* Ends one sleep in rl_generator_wait: the current one, or else the next. */
RL_API rl_status rl_generator_wake(rl_generator *generator);

typedef struct rl_generator_statistics {
  size_t size;
  /* Now. A request runs while it holds pages, and otherwise waits. */
  int64_t pages;
  int64_t free_pages;
  int64_t running_requests;
  int64_t waiting_requests;
  /* Since the generator was created. Only steps that ran the engine count. */
  int64_t steps;
  int64_t finished_requests;
  int64_t generated_tokens;
  /* How often a request gave up its pages to an older one. */
  int64_t preemptions;
  /* The tokens that the engine read, and those of them that it had read before a preemption. */
  int64_t computed_tokens;
  int64_t recomputed_tokens;
  /* The latest step that ran the engine: its requests, the tokens that it took from them, and their
   * tokens in the cache after it. */
  int64_t step_sequences;
  int64_t step_tokens;
  int64_t step_cached_tokens;
} rl_generator_statistics;

RL_API rl_status rl_generator_get_statistics(const rl_generator *generator,
                                             rl_generator_statistics *statistics);

#ifdef __cplusplus
}
#endif
