// Declares generators and mailboxes, which _runtime.pyi describes.
#include "Generation.h"

#include "Execution.h"
#include "Gil.h"
#include "SharedGenerator.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace ridgeline::python {
namespace {

using GeneratorHandle = Handle<SharedGenerator>;
using MailboxHandle = Handle<Mailbox>;
using Ids = std::vector<int32_t>;

GeneratorHandle createGenerator(const Handle<const PlacedEngine> &placed, int64_t cacheTokens,
                                uint64_t cacheBytes, double cacheShare, int64_t maxSequences,
                                int64_t maxStepTokens) {
  rl_generator_options options = {.cache_tokens = cacheTokens,
                                  .cache_bytes = cacheBytes,
                                  .cache_share = cacheShare,
                                  .max_sequences = maxSequences,
                                  .max_step_tokens = maxStepTokens};
  return withoutGil([&] { return std::make_shared<SharedGenerator>(placed->engine, options); });
}

nb::dict describeLimits(const GeneratorHandle &self) {
  nb::dict limits;
  limits["max_sequences"] = self->limits.max_sequences;
  limits["max_step_tokens"] = self->limits.max_step_tokens;
  limits["max_context"] = self->limits.max_context;
  limits["vocabulary_size"] = self->limits.vocabulary_size;
  limits["page_tokens"] = self->limits.page_tokens;
  limits["cache_bytes_per_token"] = self->limits.cache_bytes_per_token;
  return limits;
}

nb::dict describeStatistics(const GeneratorHandle &self) {
  rl_generator_statistics statistics = self->statistics();
  nb::dict counts;
  counts["pages"] = statistics.pages;
  counts["free_pages"] = statistics.free_pages;
  counts["running_requests"] = statistics.running_requests;
  counts["waiting_requests"] = statistics.waiting_requests;
  counts["steps"] = statistics.steps;
  counts["finished_requests"] = statistics.finished_requests;
  counts["generated_tokens"] = statistics.generated_tokens;
  counts["preemptions"] = statistics.preemptions;
  counts["computed_tokens"] = statistics.computed_tokens;
  counts["recomputed_tokens"] = statistics.recomputed_tokens;
  counts["step_sequences"] = statistics.step_sequences;
  counts["step_tokens"] = statistics.step_tokens;
  counts["step_cached_tokens"] = statistics.step_cached_tokens;
  return counts;
}

uint64_t submit(const MailboxHandle &self, const Ids &prompt, int64_t maxNewTokens,
                const Ids &stopTokens, float temperature, int32_t topK, float topP,
                bool wantsLogits, uint64_t seed) {
  return self->submit(prompt, {.max_new_tokens = maxNewTokens,
                               .stop_tokens = stopTokens.data(),
                               .stop_token_count = stopTokens.size(),
                               .temperature = temperature,
                               .top_k = topK,
                               .top_p = topP,
                               .wants_logits = wantsLogits,
                               .seed = seed});
}

nb::list takeEvents(const MailboxHandle &self) {
  nb::list events;
  for (const TokenEvent &event : self->take())
    events.append(
        nb::make_tuple(event.request, event.token, rl_finish_name(event.finish), event.message,
                       nb::bytearray(event.logits.data(), event.logits.size() * sizeof(float))));
  return events;
}

} // namespace

// Only the calls that may wait for the device release the GIL.
void declareGeneration(nb::module_ &module) {
  module.def("create_generator", createGenerator);
  nb::class_<GeneratorHandle>(module, "Generator")
      .def("limits", describeLimits)
      .def("statistics", describeStatistics)
      .def("create_mailbox", [](const GeneratorHandle &self) -> MailboxHandle {
        return std::make_shared<Mailbox>(self.share());
      });
  nb::class_<MailboxHandle>(module, "Mailbox")
      .def("submit", submit)
      .def("cancel", [](const MailboxHandle &self, uint64_t request) { self->cancel(request); })
      .def("cancel_all", [](const MailboxHandle &self) { withoutGil([&] { self->cancelAll(); }); })
      .def("has_work", [](const MailboxHandle &self) { return self->hasWork(); })
      .def("advance", [](const MailboxHandle &self) { withoutGil([&] { self->advance(); }); })
      .def("take", takeEvents);
}

} // namespace ridgeline::python
