#include "worker/coordinator/dispatcher.h"

#include "worker/coordinator/hangs.h"

#include <algorithm>
#include <ranges>

namespace rankrun::worker::coordinator {
namespace {

// A library cannot be unloaded safely, so a group that has loaded this many starts afresh.
constexpr int kMostModules = 256;
constexpr size_t kBatchBytes = 4 << 20;

// Which of its ranks' failures an item gets: one that a retry may mend, and the lowest rank's.
auto precedence(const Failure& failure) {
  return std::pair(failure.reason == Reason::Mismatch, failure.rank);
}

}  // namespace

Dispatcher::Dispatcher(const Rules& rules, Effects& effects, Owner& owner)
    : rules_(rules),
      effects_(effects),
      owner_(owner),
      running_(group_count(rules.layout)),
      awaited_(running_ + (rules.items ? 1 : 0)) {
  for (int group = 0; group < running_; ++group) {
    seats_[group].group.emplace(rules, group, effects, static_cast<Group::Owner&>(*this));
  }
  if (!rules.items) queue_.emplace(rules, Recollection{.states = {ItemState::Open}});
}

void Dispatcher::on_group(int pod_index, const FromGroup& message) {
  const int group = message.group;
  Seat& seat = seats_.at(group);
  match(
      message.news, [&](const Delivery& delivery) { on_delivery(group, delivery); },
      [&](const Stopped&) {
        if (--seat.stopping_pods == 0) on_stopped(group);
      },
      [&](const auto& news) {
        // A program can put the ranks out of step, which must not pass for a broken connection.
        try {
          if (seat.runs()) seat.group->take(pod_index, news);
        } catch (const Error& error) {
          on_failure(group, {{error.reason(), error.what()}, pod_index});
        }
      });
  advance();
}

void Dispatcher::on_recorder(const RecorderNews& news) {
  match(
      news,
      [this](const Matches& more) {
        matches_.insert(matches_.end(), more.names.begin(), more.names.end());
      },
      [this](const Recollection& recollection) {
        queue_.emplace(rules_, recollection);
        for (ItemOutcome& outcome : queue_->take_spent()) settle(std::move(outcome));
        count_arrival();
      },
      [this](const Recorded& recorded) {
        counts_ = recorded.counts;
        recorder_waits_ = true;
      },
      [this](const ReportStaged&) { owner_.on_staged(); },
      [this](const Summary& summary) { owner_.on_published(summary); },
      [this](const Failed& failed) { owner_.on_failure({failed.failure}); });
  advance();
}

void Dispatcher::on_client(const FromClient& order) {
  const auto [first, count] = ranks_of_group(rules_.layout, order.group);
  if (!rules_.has_client || order.group < 0 || first + count > rules_.layout.ranks) {
    throw Error(Reason::SystemError, "the job has no group {} for a client", order.group);
  }
  Seat& seat = seats_[order.group];
  if (order.is_start && !seat.group) {
    seat.is_awaited = false;
    start(order.group);
  } else if (!order.is_start && seat.runs()) {
    on_failure(order.group, {{Reason::Interrupted, "the client has stopped the ranks"}});
  }
}

// Ranks compute without the operator's word, and publish only with it.
void Dispatcher::on_granted(Milestone milestone) {
  if (rules_.items) return effects_.send({0, 1}, ToRecorder{Proceed{}});
  if (milestone == Milestone::Staged) seats_.at(0).group->release();
}

void Dispatcher::on_no_cause(int group) {
  if (seats_[group].runs()) seats_[group].group->on_no_cause();
}

void Dispatcher::on_tick() {
  for (auto& [group, seat] : seats_) {
    const bool is_timed = rules_.items || (rules_.has_client && seat.doing == Doing::Starting);
    if (seat.runs() && is_timed) keep_time(group);
    if (seat.runs() && seat.item) seat.group->judge_collectives();
  }
}

// An item is not charged for the last one's upload. The first second may be only a moment.
void Dispatcher::keep_time(int group) {
  Seat& seat = seats_[group];
  if (seat.doing == Doing::Waiting || seat.tries.size() > 1) return;
  const bool is_starting = seat.doing == Doing::Starting;
  const auto limit = is_starting ? rules_.start_deadline_seconds : rules_.items->timeout_seconds;
  if (!limit || ++seat.seconds <= *limit) return;
  const std::string what = seat.item ? "it ran for"
                                     : fmt::format("group {} has been {} for", group,
                                                   is_starting ? "starting" : "ending");
  on_failure(group, {{Reason::Timeout, fmt::format("{} more than {} s", what, *limit)}});
}

std::optional<Blame> Dispatcher::long_wait() const {
  for (const auto& [group, seat] : seats_) {
    if (auto wait = seat.item ? seat.group->long_wait() : std::nullopt) {
      wait->failure.item = name_of(seat.item);
      return wait;
    }
  }
  return std::nullopt;
}

std::set<int> Dispatcher::late_pods() const {
  std::set<int> late;
  for (const auto& [group, seat] : seats_) {
    if (!seat.is_awaited || !seat.runs()) continue;
    const auto [first, count] = seat.group->pods();
    for (int pod = first; pod < first + count; ++pod) {
      if (seat.group->awaits(pod)) late.insert(pod);
    }
  }
  return late;
}

void Dispatcher::on_barrier(int group, const Arrive& all) {
  Seat& seat = seats_[group];
  if (all.barrier == Barrier::Met) {
    seat.group->release();
    if (std::exchange(seat.is_awaited, false)) count_arrival();
    if (!rules_.has_client) return;
    seat.item = 0;
    seat.doing = Doing::Computing;
    effects_.send({0, 1}, ToClient{GroupMet{group}});
  } else if (all.barrier == Barrier::Next) {
    seat.item.reset();
    seat.doing = Doing::Waiting;
    idle_.push_back(group);
  } else if (all.barrier == Barrier::Commit) {
    owner_.on_staged();
  } else if (all.summary) {
    owner_.on_published(*all.summary);
  } else {
    stop(group);
  }
}

void Dispatcher::survey(int group, Surveys::OnDone on_done) {
  owner_.survey(group, [this, group, session = seats_[group].sessions,
                        on_done = std::move(on_done)](Stacks stacks) {
    if (seats_[group].runs() && seats_[group].sessions == session) on_done(std::move(stacks));
    advance();
  });
}

void Dispatcher::on_failure(int group, const Blame& blame) {
  const Failure& failure = blame.failure;
  const bool is_hang = failure.reason == Reason::Stall || failure.reason == Reason::Timeout;
  if (!is_hang || !failure.stacks.empty()) return settle_failure(group, blame);
  seats_[group].awaits_stacks = true;
  owner_.survey(group, [this, group, blame](const Stacks& stacks) {
    seats_[group].awaits_stacks = false;
    settle_failure(group, {with_stacks(blame.failure, stacks), blame.pod_index});
    advance();
  });
}

void Dispatcher::settle_failure(int group, const Blame& blame) {
  Seat& seat = seats_[group];
  if (rules_.has_client && !seat.is_awaited) {
    seat.failure = blame.failure;
    return stop(group);
  }
  if (!blame.bad_gpus.empty()) return leave_behind(group, blame);
  // Before its first item and after its last, a group does what all items need.
  if (!rules_.items || seat.doing == Doing::Starting || seat.doing == Doing::Ending) {
    return owner_.on_failure(blame);
  }
  (seat.item ? seat.failure : last_failure_) = blame.failure;
  stop(group);
}

// Its item is not to blame, and goes to another group. When none is left, new pods must do the
// rest.
void Dispatcher::leave_behind(int group, Blame blame) {
  Seat& seat = seats_[group];
  seat.has_bad_gpu = true;
  bad_gpus_.insert(bad_gpus_.end(), blame.bad_gpus.begin(), blame.bad_gpus.end());
  last_failure_ = blame.failure;
  if (std::ranges::all_of(seats_ | std::views::values, &Seat::has_bad_gpu) &&
      !(queue_ && queue_->has_ended())) {
    blame.bad_gpus = bad_gpus_;
    return owner_.on_failure(blame);
  }
  stop(group);
  if (std::exchange(seat.is_awaited, false)) count_arrival();
}

void Dispatcher::count_arrival() {
  if (--awaited_ == 0) owner_.on_met();
}

void Dispatcher::on_delivery(int group, Delivery delivery) {
  const int size = group_size(rules_.layout);
  std::map<int, Try>& tries = seats_[group].tries;
  auto& [outcome, deliveries] = tries.at(delivery.item);
  outcome.records.resize(size);
  outcome.records.at(delivery.rank) = std::move(delivery.record);
  if (delivery.failure &&
      (!outcome.failure || precedence(*delivery.failure) < precedence(*outcome.failure))) {
    outcome.failure = std::move(delivery.failure);
  }
  if (++deliveries == size) settle(std::move(tries.extract(delivery.item).mapped().outcome));
}

void Dispatcher::start(int group) {
  Group::Owner& owner = *this;
  ++seats_[group].sessions;
  seats_[group].group.emplace(rules_, group, effects_, owner).send(Start{});
}

void Dispatcher::stop(int group) {
  Seat& seat = seats_[group];
  seat.stopping_pods = seat.group->pods().count;
  seat.group->send(Stop{});
  std::erase(idle_, group);
}

// Its ranks and uploaders have all exited, so nothing more of these tries can be published.
void Dispatcher::on_stopped(int group) {
  Seat& seat = seats_[group];
  for (auto& [item, each] : std::exchange(seat.tries, {})) {
    if (item == seat.item && seat.failure) {
      each.outcome.failure = seat.failure;
      settle(std::move(each.outcome));
    } else {
      queue_->put_back(item);
    }
  }
  if (rules_.has_client) effects_.send({0, 1}, ToClient{GroupEnded{group, seat.failure.value()}});
  seat.item.reset();
  seat.failure.reset();
  seat.turns = 0;
  seat.doing = Doing::Starting;
  seat.seconds = 0;
  if (rules_.has_client) {
    seat.group.reset();
  } else if (seat.has_bad_gpu || queue_->has_ended()) {
    seat.group.reset();
    --running_;
  } else {
    start(group);
  }
}

void Dispatcher::settle(ItemOutcome outcome) {
  queue_->settle(outcome);
  if (auto& failure = outcome.failure) {
    failure->item = name_of(outcome.item);
    last_failure_ = failure;
    if (failure->reason != Reason::Mismatch) outcome.records.clear();
  }
  outcomes_.push_back(std::move(outcome));
}

void Dispatcher::advance() {
  // No item is handed out before the recorder has removed the old report and asked for outcomes.
  if (rules_.items && !counts_) return;
  if (queue_->is_hopeless() && !std::exchange(has_given_up_, true)) {
    for (const auto& [group, seat] : seats_) {
      if (seat.runs()) stop(group);
    }
  }
  for (; !idle_.empty(); idle_.pop_front()) {
    const int group = idle_.front();
    Seat& seat = seats_[group];
    const bool ends = queue_->has_ended() || (seat.turns == kMostModules && rules_.has_own_modules);
    Turn turn = ends ? Turn{} : queue_->take(group);
    if (!ends && !turn.item) break;
    turn.is_last = !rules_.items;
    turn.name = name_of(turn.item);
    turn.next_name = name_of(turn.next);
    if (turn.item) seat.tries[*turn.item] = {{.item = *turn.item, .group = group}};
    seat.item = turn.item;
    seat.doing = turn.item ? Doing::Computing : Doing::Ending;
    seat.seconds = 0;
    ++seat.turns;
    seat.group->release(std::move(turn));
  }
  if (recorder_waits_ && (!outcomes_.empty() || running_ == 0)) serve_recorder();
}

std::string Dispatcher::name_of(std::optional<int> item) const {
  if (!rules_.items || !item) return "";
  return matches_.empty() ? item_name(*rules_.items, *item) : matches_.at(*item);
}

void Dispatcher::serve_recorder() {
  Outcomes batch;
  for (size_t bytes = 0; bytes < kBatchBytes && !outcomes_.empty(); outcomes_.pop_front()) {
    bytes += encode(batch.all.emplace_back(std::move(outcomes_.front()))).size();
  }
  recorder_waits_ = false;
  effects_.send({0, 1}, ToRecorder{std::move(batch)});
}

}  // namespace rankrun::worker::coordinator
