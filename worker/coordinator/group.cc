#include "worker/coordinator/group.h"

#include <algorithm>

#include "common/api/uris.h"

namespace rankrun::worker::coordinator {
namespace {

using namespace std::chrono_literals;

// How long to wait for another failure that this one may be the echo of. A function's error can be
// that of a framework's own collective.
std::chrono::milliseconds doubt_about(Reason reason) {
  if (reason == Reason::CollectiveError) return 1s;
  return reason == Reason::FunctionError ? 100ms : 0ms;
}

}  // namespace

Rules rules_of(const Spec& spec, std::map<int, int> oom_items) {
  return {.layout = spec,
          .stall_timeout_seconds = spec.stall_timeout_seconds,
          .start_deadline_seconds = spec.start_deadline_seconds,
          .items = spec.items,
          .backoff_limit = spec.backoff_limit,
          .has_own_modules = has_item(spec.module),
          .oom_items = std::move(oom_items),
          .has_client = !spec.client.empty()};
}

Group::Group(const Rules& rules, int index, Effects& effects, Owner& owner)
    : rules_(rules), index_(index), effects_(effects), owner_(owner) {}

void Group::take(int pod_index, const Arrive& arrival) {
  if (auto all = gathering_.arrive(pod_index - pods_.first, arrival)) {
    on_all_arrived(std::move(*all));
  }
}

void Group::on_all_arrived(Arrive all) {
  // A rank can run on after it has failed: MPI_Abort returns, and leaves the killing to us.
  if (echo_) return owner_.on_failure(index_, *echo_);
  if (!all.unbound.empty()) {
    // Failures to bind come all together, so that one restart replaces every such pod.
    Blame blame{all.unbound.front(), pod_of(all.unbound.front().rank.value())};
    for (const Failure& each : all.unbound) blame.bad_gpus.push_back(pod_of(each.rank.value()));
    return owner_.on_failure(index_, blame);
  }
  if (std::ranges::contains(std::array{Barrier::Plain, Barrier::Mpi, Barrier::Bound},
                            all.barrier)) {
    return release();
  }
  if (all.barrier != Barrier::Gather) return owner_.on_barrier(index_, all);
  if (const auto failure = referee_.final_verdict(rules_.items.has_value())) {
    return accuse(*failure);
  }
  mpi_watch_ = {};
  share_entries();
  send({pods_.first, 1}, Release{std::move(all.parts)});
  send({pods_.first + 1, pods_.count - 1}, Release{});
}

void Group::release(GroupOrder order) {
  share_entries();
  send(std::move(order));
}

void Group::share_entries() {
  if (!new_entries_.all.empty()) send(std::exchange(new_entries_, {}));
}

void Group::send(PodRange pods, GroupOrder order) {
  effects_.send(pods, ToGroup{index_, std::move(order)});
}

void Group::judge_collectives() {
  if (echo_) return;
  if (const auto failure = mpi_watch_.on_tick()) return accuse(*failure);
  if (const auto failure = referee_.on_tick()) accuse(*failure);
}

std::optional<Blame> Group::long_wait() const {
  return referee_.long_wait().transform(
      [this](const Failure& wait) { return Blame{wait, pod_of(wait.rank.value_or(0))}; });
}

// The rank's supervisor adds what only it knows, such as the rank's last output.
void Group::accuse(const Failure& failure) {
  if (!failure.rank) return owner_.on_failure(index_, {failure});
  send({pod_of(*failure.rank), 1}, Accusation{failure});
}

// When a rank dies, its peers can fail before its supervisor has reported it.
void Group::take(int pod_index, const Failed& failed) {
  Blame blame{failed.failure, pod_index};
  if (blame.failure.reason == Reason::DeviceError) blame.bad_gpus = {pod_index};
  const std::chrono::milliseconds doubt = doubt_about(blame.failure.reason);
  if (doubt == 0ms || size_ == 1) {
    owner_.on_failure(index_, blame);
  } else if (!echo_ || doubt < doubt_about(echo_->failure.reason)) {
    echo_ = std::move(blame);
    effects_.wait_for_cause(index_, doubt);
  }
}

void Group::on_no_cause() {
  if (echo_) owner_.on_failure(index_, *echo_);
}

}  // namespace rankrun::worker::coordinator
