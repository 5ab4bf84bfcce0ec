#include "worker/coordinator/group.h"

#include <algorithm>
#include <ranges>

#include "common/api/uris.h"
#include "worker/coordinator/hangs.h"

namespace rankrun::worker::coordinator {
namespace {

using namespace std::chrono_literals;

// How long to wait for another failure that one may be the echo of, from the surest cause to the
// least. A function's error can be that of a framework's own collective. After a framework has
// given up, its other ranks get the time to do so too.
constexpr std::array kDoubts{0ms, 100ms, 2000ms, 1000ms, 2000ms};

int doubt_about(const Failed& failed) {
  const Reason reason = failed.failure.reason;
  const bool may_be_echo = reason == Reason::FunctionError || reason == Reason::CollectiveError ||
                           failed.failure.signal == "SIGABRT";
  if (may_be_echo && failed.echo != Echo::None) return failed.echo == Echo::Timeout ? 2 : 4;
  if (reason == Reason::CollectiveError) return 3;
  return reason == Reason::FunctionError ? 1 : 0;
}

constexpr int kTicksBetweenSurveys = 30;

}  // namespace

Rules rules_of(const Spec& spec, std::map<int, int> oom_items, int attempt) {
  return {.layout = spec,
          .stall_timeout_seconds = spec.stall_timeout_seconds,
          .start_deadline_seconds = spec.start_deadline_seconds,
          .items = spec.items,
          .backoff_limit = spec.backoff_limit,
          .has_own_modules = has_item(spec.module),
          .oom_items = std::move(oom_items),
          .has_client = !spec.client.empty(),
          .has_deadline = spec.active_deadline_seconds.has_value(),
          .attempt = attempt};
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
  if (!new_entries_.empty()) send(Entries{encode(std::exchange(new_entries_, {}))});
}

void Group::send(PodRange pods, GroupOrder order) {
  effects_.send(pods, ToGroup{index_, std::move(order)});
}

void Group::judge_collectives() {
  if (echo_) return;
  if (const auto failure = mpi_watch_.on_tick()) return accuse(*failure);
  if (const auto failure = referee_.on_tick()) return accuse(*failure);
  judge_waits();
}

// The pods only say how long a wait has lasted. The stacks say for whom.
void Group::judge_waits() {
  int64_t longest = 0;
  for (const int64_t seconds : waited_ | std::views::values) longest = std::max(longest, seconds);
  if (longest < kLongWaitSeconds) long_hang_.reset();
  if (longest == 0) ticks_to_survey_ = 0;
  const bool is_fatal = longest >= rules_.stall_timeout_seconds.value_or(INT64_MAX);
  if (--ticks_to_survey_ > 0 || (!is_fatal && (longest < kLongWaitSeconds || long_hang_))) return;
  ticks_to_survey_ = kTicksBetweenSurveys;
  owner_.survey(index_, [this, is_fatal](const Stacks& stacks) {
    const auto hang = hang_in(stacks, is_fatal ? *rules_.stall_timeout_seconds : kLongWaitSeconds);
    if (!is_fatal) long_hang_ = hang;
    if (is_fatal && hang && !echo_) accuse(*hang);
  });
}

void Group::take(int pod_index, const StoppingCalls& calls) {
  stopping_calls_[pod_index] = calls.count;
  if (std::ssize(stopping_calls_) < pods_.count) return;
  send(StoppingCalls{std::ranges::max(stopping_calls_ | std::views::values)});
}

void Group::take(int /*pod_index*/, const CheckpointCall& call) {
  if (const auto failure = checkpoints_.take(call))
    owner_.on_failure(index_, {*failure, pod_of(*failure->rank)});
}

void Group::take(int /*pod_index*/, const Decision& decision) {
  checkpoints_.take(decision);
  const std::optional<CheckpointNews>& news = decision.news;
  if (!news) return;
  const StoredCheckpoint checkpoint{news->number, news->bytes,
                                    parse_time(news->time).value_or(Time()),
                                    news->is_restored ? rules_.attempt : 0};
  effects_.tell_operator({.milestone = Milestone::Checkpoint,
                          .checkpoint = checkpoint,
                          .saved_seconds = news->saved_seconds});
}

std::optional<Blame> Group::long_wait() const {
  return (referee_.long_wait() ? referee_.long_wait() : long_hang_)
      .transform(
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
  const int doubt = doubt_about(failed);
  if (doubt == 0 || size_ == 1) {
    owner_.on_failure(index_, blame);
  } else if (!echo_ || doubt < echo_doubt_) {
    echo_ = std::move(blame);
    echo_kind_ = failed.echo;
    echo_doubt_ = doubt;
    effects_.wait_for_cause(index_, kDoubts.at(doubt));
  }
}

void Group::on_no_cause() {
  if (!echo_) return;
  echo_kind_ == Echo::None ? owner_.on_failure(index_, *echo_) : find_cause();
}

// The accused rank's pod reports it, unless that rank has failed meanwhile.
void Group::find_cause() {
  owner_.survey(index_, [this](const Stacks& stacks) {
    const Failure cause = cause_of({echo_->failure, std::exchange(echo_kind_, Echo::None)}, stacks);
    const bool is_another = cause.rank != echo_->failure.rank;
    echo_ = {cause, pod_of(cause.rank.value_or(0))};
    if (!is_another) return owner_.on_failure(index_, *echo_);
    echo_doubt_ = 1;
    accuse(cause);
    effects_.wait_for_cause(index_, 1s);
  });
}

}  // namespace rankrun::worker::coordinator
