// Lets one thread at a time step, and sorts the step's events into mailboxes.
#include "SharedGenerator.h"

namespace ridgeline::python {

void SharedGenerator::advance(std::unique_lock<std::mutex> &lock) {
  if (isStepping) {
    stepEnded.wait(lock, [&, before = steps] { return steps != before; });
    return;
  }
  isStepping = true;
  lock.unlock();
  std::span<const rl_event> events;
  std::exception_ptr failure;
  try {
    events = generator.step();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  isStepping = false;
  ++steps;
  stepEnded.notify_all();
  // A step that fails loses nothing, so each of the other threads gets to try for itself.
  if (failure)
    std::rethrow_exception(failure);
  deliver(events);
}

void SharedGenerator::deliver(std::span<const rl_event> events) {
  for (const rl_event &event : events) {
    auto found = recipients.find(event.request);
    if (found == recipients.end())
      continue;
    Mailbox &mailbox = *found->second;
    if (event.finish != RL_FINISH_NONE) {
      --mailbox.unfinished;
      recipients.erase(found);
    }
    std::vector<float> logits(event.logits, event.logits + (event.logits ? limits.logit_count : 0));
    mailbox.events.push_back(
        {event.request, event.token, event.finish, event.message, std::move(logits)});
  }
}

Mailbox::~Mailbox() {
  cancelAll();
  std::lock_guard lock(shared->mutex);
  std::erase_if(shared->recipients, [&](const auto &entry) { return entry.second == this; });
}

uint64_t Mailbox::submit(std::span<const int32_t> prompt, const rl_request &request) {
  std::lock_guard lock(shared->mutex);
  uint64_t id = shared->generator.submit(prompt, request);
  shared->recipients.emplace(id, this);
  ++unfinished;
  return id;
}

void Mailbox::cancel(uint64_t request) {
  std::lock_guard lock(shared->mutex);
  auto found = shared->recipients.find(request);
  if (found != shared->recipients.end() && found->second == this)
    shared->generator.cancel(request);
}

void Mailbox::cancelAll() noexcept {
  try {
    std::unique_lock lock(shared->mutex);
    while (unfinished > 0) {
      for (const auto &[request, recipient] : shared->recipients)
        if (recipient == this)
          shared->generator.cancel(request);
      shared->advance(lock);
    }
  } catch (...) {
    // The next step that succeeds ends them, and whoever needs a step learns of the failure.
    return;
  }
}

bool Mailbox::hasWork() const {
  std::lock_guard lock(shared->mutex);
  return unfinished > 0 || !events.empty();
}

void Mailbox::advance() {
  std::unique_lock lock(shared->mutex);
  if (unfinished > 0 && events.empty())
    shared->advance(lock);
}

std::vector<TokenEvent> Mailbox::take() {
  std::lock_guard lock(shared->mutex);
  return std::exchange(events, {});
}

} // namespace ridgeline::python
