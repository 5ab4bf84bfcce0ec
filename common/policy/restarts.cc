#include "common/policy/restarts.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/api/limits.h"
#include "common/api/status.h"
#include "common/api/uri_syntax.h"
#include "common/policy/goodput.h"
#include "common/policy/lifecycle.h"

namespace rankrun::policy {
namespace {

using std::chrono::seconds;

// A PUT cannot be called back, so one of this attempt could land after the next attempt's.
bool may_be_publishing_over_http(const Status& status, const Spec& spec) {
  const auto is_http = [](const std::string& uri) { return split_uri(uri).scheme == Scheme::Http; };
  const bool publishes = spec.items ? status.met_attempt == status.attempt : status.commit_granted;
  return publishes && (std::ranges::any_of(spec.outputs, is_http) || is_http(spec.report) ||
                       std::ranges::any_of(spec.results, is_http, &Result::uri));
}

void interrupt(Status& status, Time now) {
  count_interruption(status, now);
  if (status.phase == Phase::Running) status.interruption_time = now;
  status.phase = Phase::Restarting;
}

void begin_next_attempt(Status& status, Time start, Time now) {
  ++status.attempt;
  interrupt(status, now);
  status.bytes = {};
  status.coordinator.clear();
  status.commit_granted = false;
  status.restart_time = start;
  note_stall(status, std::nullopt, now);
  if (status.scheduled_time) status.scheduled_time = start;
  const std::string next = fmt::format("Attempt {} starts", status.attempt);
  if (start > now) {
    wait_for(status, waits::kBackOff, fmt::format("{} at {}.", next, format_time(start)), now);
  } else {
    wait_for(status, waits::kRestarting, next + " now.", now);
  }
}

// The checkpoint's time is in whole seconds.
bool has_saved_work(const Status& status) {
  return status.checkpoint && status.checkpoint->restored_by == 0 &&
         status.checkpoint->time + seconds(1) >= status.restart_time.value_or(Time());
}

void restart_or_fail(Status& status, const Spec& spec, Failure failure, bool counts, Time now) {
  if (!is_active(status)) return;
  status.missing_pod.reset();
  if (counts) ++status.failures;
  // A client has lost all that its ranks held, and asks for others itself.
  if (!is_retryable(failure.reason) || status.failures > spec.backoff_limit ||
      !spec.client.empty() || may_be_publishing_over_http(status, spec)) {
    return fail(status, std::move(failure), now);
  }
  status.failure = presentable(std::move(failure));
  const bool pauses = counts && !has_saved_work(status);
  begin_next_attempt(status, now + (pauses ? backoff(status.failures) : seconds(0)), now);
}

// Once the next attempt has begun.
void replace_pod(Status& status, int index) {
  if (is_terminal(status.phase)) return;
  status.replaced_pods[index] = status.attempt - 1;
  status.spares.erase(pod_behind(status, index));
  if (index < std::ssize(status.pool_pods)) status.pool_pods[index].clear();
  status.scheduled_time.reset();
}

}  // namespace

seconds backoff(int failures) {
  return failures < 2 ? seconds(0) : std::min(seconds(1 << std::min(failures - 2, 6)), seconds(60));
}

void end_attempt(Status& status, const Spec& spec, Failure failure, Time now) {
  const bool counts = failure.reason != Reason::Disruption;
  restart_or_fail(status, spec, std::move(failure), counts, now);
}

void lose_pods(Status& status, const Spec& spec, std::span<const int> indices, Failure failure,
               Time now) {
  if (!is_active(status)) return;
  // A pod that never took part may be failing by itself, over and over.
  const auto has_met = [&](int index) { return generation_of(status, index) < status.met_attempt; };
  if (status.phase == Phase::Restarting && !status.missing_pod && is_retryable(failure.reason) &&
      std::ranges::all_of(indices, has_met)) {
    // The pod may have joined this attempt already.
    begin_next_attempt(status, std::max(now, status.restart_time.value_or(now)), now);
  } else {
    end_attempt(status, spec, std::move(failure), now);
  }
  for (const int index : indices) replace_pod(status, index);
}

void change_release(Status& status, const Spec& spec, Time now) {
  end_attempt(status, spec,
              {Reason::Disruption, "the pods are of a release that the operator cannot talk with"},
              now);
  if (!is_active(status)) return;
  --status.attempt;  // Both steps begin the next one.
  renew_pods(status);
}

bool charge_items(Status& status, const Spec& spec, std::span<const int> items, Failure& failure) {
  const auto is_item = [&](int item) {
    return item >= 0 && item < (spec.items->glob.empty() ? spec.items->count : kMaxItems);
  };
  if (!spec.items || items.empty() || !std::ranges::all_of(items, is_item) ||
      status.oom_items.size() + items.size() > kMaxOomItems) {
    return false;
  }
  std::vector<std::string> names;
  for (const int item : items) {
    const auto [entry, is_new] = status.oom_items.try_emplace(item, 0);
    names.push_back(item_name(*spec.items, item));
    if (is_new && items.size() > 1) continue;
    ++entry->second;
    failure.item = names.back();
  }
  failure.rank.reset();
  if (failure.item.empty()) {
    failure.message +=
        fmt::format(". It ran the items {}, which now take turns", fmt::join(names, ", "));
  }
  return true;
}

void lose_pods_to_items(Status& status, const Spec& spec, std::span<const int> indices,
                        Failure failure, Time now) {
  restart_or_fail(status, spec, std::move(failure), /*counts=*/false, now);
  for (const int index : indices) replace_pod(status, index);
}

void count_losses(Status& status, const std::map<int, std::string>& pods) {
  std::set<std::string> nodes;
  for (const auto& [index, node] : pods) {
    const bool is_straggler = status.phase == Phase::Restarting && !status.missing_pod &&
                              generation_of(status, index) < status.met_attempt;
    if (!is_straggler && !node.empty()) nodes.insert(node);
  }
  for (const std::string& node : nodes) {
    if (status.lost_nodes.contains(node) || status.lost_nodes.size() < kMaxBadNodes) {
      ++status.lost_nodes[node];
    }
  }
}

void avoid_nodes(Status& status, const std::map<int, std::string>& bad_pods) {
  for (const auto& [index, node] : bad_pods) {
    if (!node.empty() && node.size() <= kMaxStatusNameBytes &&
        status.bad_nodes.size() < kMaxBadNodes) {
      status.bad_nodes.insert(node);
    }
  }
}

void leave_gpus(Status& status, const Spec& spec, const std::map<int, std::string>& bad_pods,
                bool has_no_gpu, Failure failure, Time now) {
  if (!is_active(status)) return;
  if (has_no_gpu && status.met_attempt == 0) {
    ++status.failures;
    return fail(status, std::move(failure), now);
  }
  avoid_nodes(status, bad_pods);
  end_attempt(status, spec, std::move(failure), now);
  for (const auto& [index, node] : bad_pods) {
    if (index >= 0 && index < pod_count(spec)) replace_pod(status, index);
  }
}

bool is_leaving_gpus(const Status& status) {
  return status.phase == Phase::Restarting && status.failure &&
         status.failure->reason == Reason::DeviceError;
}

void miss_pod(Status& status, int index, Failure failure, Time now) {
  if (!is_active(status)) return;
  interrupt(status, now);
  status.failure = presentable(std::move(failure));
  status.missing_pod = {index, now};
  wait_for(status, waits::kPodMissing, status.failure->message, now);
}

}  // namespace rankrun::policy
