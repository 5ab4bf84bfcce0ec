#include "worker/stacks/watcher.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <ranges>

#include <nlohmann/json.hpp>

#include "common/api/json.h"
#include "common/base/error.h"
#include "common/base/time.h"
#include "worker/stacks/summary.h"

namespace rankrun::worker::stacks {
namespace {

constexpr double kIdleShare = 0.1;
constexpr std::chrono::seconds kFreshTime(5);  // rankrun_torch.py writes once a second.

int64_t whole_seconds(auto duration) {
  return std::chrono::floor<std::chrono::seconds>(duration).count();
}

}  // namespace

Sighting Watcher::look(const Target& target, bool wants_stack) {
  Sighting sighting;
  try {
    const bool has_crashed = target.crashed_thread != 0;
    const std::vector<pid_t> line =
        has_crashed ? std::vector{target.pid} : line_of_work(target.pid);
    std::error_code gone;
    const std::string program =
        std::filesystem::read_symlink(fmt::format("/proc/{}/exe", line.back()), gone);
    if (!unwinder_ || line.back() != process_ || program != program_) {
      stays_.clear();
      unwinder_ = std::make_unique<Unwinder>(line.back());
      process_ = line.back();
      program_ = program;
      looked_ = {};
    } else {
      unwinder_->refresh();
    }
    if (has_crashed) return {.stack = stack_of(line, target.crashed_thread, has_crashed)};

    const std::vector<Thread> threads = threads_of(process_);
    if (threads.empty()) throw Error(Reason::SystemError, "it has ended");
    const Clock::time_point time = Clock::now();
    const double used =
        threads[0].cpu_seconds - std::exchange(cpu_seconds_, threads[0].cpu_seconds);
    const Seconds passed = time - looked_;
    const bool is_first = std::exchange(looked_, time) == Clock::time_point();
    const bool is_idle =
        is_first ? !threads[0].runs() : used <= kIdleShare * std::max(passed.count(), 1.0);
    if (is_first || !is_idle) idle_since_ = time;

    std::erase_if(stays_, [&](const auto& stay) {
      return !std::ranges::contains(threads, stay.first, &Thread::id) ||
             (!is_idle && stay.first != process_);
    });
    const bool may_stop = wants_stack || libraries_of(process_).has_spinner;
    for (const Thread& thread : threads | std::views::take(is_idle ? threads.size() : 1)) {
      follow(thread, wants_stack || thread.id == process_ || thread.runs(), may_stop);
    }

    const Stay* wait = longest_wait();
    if (wait != nullptr && wait->call->is_timed()) {
      const bool is_firsts = wait == &stays_.at(process_);
      sighting.wait.seconds =
          whole_seconds(time - (is_firsts ? wait->since : std::max(wait->since, idle_since_)));
    }
    if (wants_stack) sighting.stack = stack_of(line, process_, has_crashed);
    sighting.stack.pose = wait == nullptr                                     ? Pose::Computing
                          : wait->call->kind == WaitingCall::Kind::Finalizing ? Pose::Returned
                                                                              : Pose::Waiting;
  } catch (const std::exception& error) {
    sighting.stack.summary = fmt::format("unknown ({})", error.what());
  }
  add_torch(sighting.wait, target.folder);
  if (!sighting.wait.gpu_call.empty()) sighting.stack.pose = Pose::Waiting;
  return sighting;
}

bool Watcher::has_stayed(const Stay& stay, const Thread& thread) const {
  if (!stay.tripwire) return !thread.runs() && thread.switches == stay.switches;
  // An exception leaves a call by another way, and then its return address is soon overwritten.
  const Frame& caller = (*stay.frames)[stay.call->frame + 1];
  return stay.tripwire->is_intact() &&
         unwinder_->word_at(caller.stack - sizeof(void*)) == caller.code;
}

void Watcher::follow(const Thread& thread, bool must_read, bool may_stop) {
  Stay& stay = stays_[thread.id];
  const bool stays = has_stayed(stay, thread);
  const bool was_polling = stay.call && stay.call->kind == WaitingCall::Kind::Polling;
  if (!stays) stay = {looked_, thread.switches};
  if (stay.frames || (!stays && !must_read && !was_polling)) return;

  const std::optional<SystemCall> sleep = system_call_of(process_, thread.id);
  stay.frames = unwinder_->frames_of(thread.id, may_stop);
  stay.call = waiting_call_in(*stay.frames);
  // To have been stopped for reading is no move of the thread's own.
  if (stay.call && stay.call->kind != WaitingCall::Kind::Polling && sleep && may_stop) {
    stay.switches = asleep_again(process_, thread.id, *sleep).value_or(thread).switches;
  }
  if (stay.call && stay.call->kind == WaitingCall::Kind::Polling && !stays &&
      (was_polling || thread.runs())) {
    set_tripwire(stay, thread.id);
  }
}

// The thread has run since it was read, so it is read again as the wire is set.
void Watcher::set_tripwire(Stay& stay, pid_t thread) {
  if (stay.call->frame + 1 >= stay.frames->size()) return;
  const Frame caller = (*stay.frames)[stay.call->frame + 1];
  auto tripwire = std::make_unique<Tripwire>(thread, caller.code);
  if (!tripwire->snapshot()) return;
  stay.frames = unwinder_->frames_in(thread, *tripwire->snapshot());
  stay.call = waiting_call_in(*stay.frames);
  if (!stay.call || stay.call->frame + 1 >= stay.frames->size()) return;
  const Frame& now = (*stay.frames)[stay.call->frame + 1];
  if (now.code == caller.code && now.stack == caller.stack) stay.tripwire = std::move(tripwire);
}

const Watcher::Stay* Watcher::longest_wait() const {
  if (const Stay& first = stays_.at(process_); first.call) return &first;
  const Stay* longest = nullptr;
  for (const Stay& stay : stays_ | std::views::values) {
    if (stay.call && (longest == nullptr || stay.since < longest->since)) longest = &stay;
  }
  return longest;
}

// NCCL waits on the GPU, where no stack shows it. PyTorch knows of that, and of its groups.
void Watcher::add_torch(Wait& wait, const std::string& folder) {
  namespace fs = std::filesystem;
  const std::string path = folder + "/torch";
  std::error_code missing;
  const fs::file_time_type written = fs::last_write_time(path, missing);
  const bool is_fresh = !missing && fs::file_time_type::clock::now() - written < kFreshTime;
  const Json pending =
      is_fresh ? Json::parse(std::ifstream(path), nullptr, /*allow_exceptions=*/false) : Json();
  const std::string gpu_call = pending.is_object() ? pending.value("gpuCall", "") : "";
  if (pending.is_object()) wait.peers = pending.value("peers", std::vector<int>());
  if (std::exchange(gpu_call_, gpu_call) != gpu_call) gpu_call_since_ = Clock::now();
  if (gpu_call.empty() || wait.seconds > 0) return;
  wait.gpu_call = gpu_call;
  wait.seconds = whole_seconds(Clock::now() - gpu_call_since_);
}

Stack Watcher::stack_of(const std::vector<pid_t>& line, pid_t thread, bool has_crashed) {
  Reading reading;
  if (has_crashed) {
    stays_.erase(thread);
    reading.native = unwinder_->frames_of(thread, /*may_stop=*/true);
    // Above the first frame, which is in the handler, the one that the signal has interrupted.
    auto handled = reading.native | std::views::drop(1) | std::views::reverse;
    const auto culprit = std::ranges::find_if(handled, &Frame::is_interrupted);
    if (culprit != handled.end()) reading.native.erase(reading.native.begin(), culprit.base() - 1);
  } else {
    reading.native = stays_.at(thread).frames.value();
  }
  for (const pid_t process : line | std::views::reverse) {
    for (PythonThread& each : python_threads_of(process)) {
      if (each.id == (process == process_ ? thread : process)) {
        std::ranges::move(each.frames, std::back_inserter(reading.python));
      } else if (process == process_ && !has_crashed) {
        reading.others.push_back(std::move(each));
      }
    }
  }
  return summarise(reading, *unwinder_);
}

}  // namespace rankrun::worker::stacks
