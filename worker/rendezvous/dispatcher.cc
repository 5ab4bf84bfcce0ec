#include "worker/rendezvous/dispatcher.h"

#include "operator/api/uris.h"

namespace rankrun {
namespace {

// A library cannot be unloaded safely, so a crew that has loaded this many starts afresh.
constexpr int kMostModules = 256;
constexpr size_t kBatchBytes = 4 << 20;

// Which of its ranks' failures an item gets: one that a retry may mend, and the lowest rank's.
auto precedence(const Failure& failure) {
  return std::pair(failure.reason == Reason::Mismatch, failure.rank);
}

}  // namespace

Dispatcher::Dispatcher(const Spec& spec, CoordinatorEffects& effects, Crew::Owner& owner)
    : spec_(spec),
      effects_(effects),
      owner_(owner),
      groups_(crew_count(spec)),
      running_(crew_count(spec)),
      awaited_(crew_count(spec) + 1) {
  for (int crew = 0; crew < running_; ++crew) {
    groups_[crew].crew.emplace(spec, crew, effects, static_cast<Crew::Owner&>(*this));
  }
}

void Dispatcher::on_message(int pod_index, int crew, const Message& message) {
  if (crew == kKeeper) {
    on_keeper(message);
  } else if (message.kind == Kind::Delivered) {
    on_delivery(crew, delivery_of(message));
  } else if (Group& group = groups_.at(crew); message.kind == Kind::Stop) {
    if (--group.stopping_pods == 0) on_stopped(crew);
  } else if (group.stopping_pods == 0) {
    on_crew(pod_index, crew, message);
  }
  advance();
}

// An item's program can put the ranks out of step, which must not pass for a broken connection.
void Dispatcher::on_crew(int pod_index, int crew, const Message& message) try {
  groups_[crew].crew.value().on_message(pod_index, message);
} catch (const Error& error) {
  on_failure(crew, {{error.reason(), error.what()}, pod_index});
}

void Dispatcher::on_no_cause(int crew) {
  if (groups_[crew].crew && groups_[crew].stopping_pods == 0) groups_[crew].crew->on_no_cause();
}

void Dispatcher::on_tick() {
  for (int crew = 0; crew < std::ssize(groups_); ++crew) {
    Group& group = groups_[crew];
    if (group.crew && group.stopping_pods == 0) keep_time(crew);
    if (group.item && group.stopping_pods == 0) group.crew->judge_collectives();
  }
}

// An item is not charged for the last one's upload. The first second may be only a moment.
void Dispatcher::keep_time(int crew) {
  Group& group = groups_[crew];
  if (group.doing == Doing::Waiting || group.tries.size() > 1) return;
  const bool is_starting = group.doing == Doing::Starting;
  const auto limit = is_starting ? spec_.start_deadline_seconds : spec_.items->timeout_seconds;
  if (!limit || ++group.seconds <= *limit) return;
  const std::string what = group.item ? "it ran for"
                                      : fmt::format("group {} has been {} for", crew,
                                                    is_starting ? "starting" : "ending");
  on_failure(crew, {{Reason::Timeout, fmt::format("{} more than {} s", what, *limit)}});
}

std::optional<Blame> Dispatcher::long_wait() const {
  for (const Group& group : groups_) {
    if (auto wait = group.item ? group.crew->long_wait() : std::nullopt) {
      wait->failure.item = item_name(*spec_.items, *group.item);
      return wait;
    }
  }
  return std::nullopt;
}

void Dispatcher::on_barrier(int crew, const Message& arrivals) {
  Group& group = groups_[crew];
  const Barrier barrier = barrier_of(arrivals);
  if (barrier == Barrier::Met) {
    group.crew->release();
    if (!std::exchange(group.has_ever_met, true)) count_arrival();
  } else if (barrier == Barrier::Next) {
    group.item.reset();
    group.doing = Doing::Waiting;
    idle_.push_back(crew);
  } else {
    stop(crew);
  }
}

void Dispatcher::on_failure(int crew, const Blame& blame) {
  Group& group = groups_[crew];
  // Before its first item and after its last, a crew does what all items need.
  if (group.doing == Doing::Starting || group.doing == Doing::Ending)
    return owner_.on_failure(crew, blame);
  (group.item ? group.failure : last_failure_) = blame.failure;
  stop(crew);
}

void Dispatcher::on_keeper(const Message& message) {
  if (message.kind == Kind::Fail)
    return owner_.on_failure(kKeeper, {decode_failure(message.field(0))});
  const Barrier barrier = barrier_of(message);
  if (barrier == Barrier::Met) {
    queue_.emplace(spec_, decode_recollection(message.field(1)));
    count_arrival();
  } else if (barrier == Barrier::Next) {
    counts_ = decode_summary(message.field(1)).items;
    keeper_waits_ = true;
  } else {
    owner_.on_barrier(kKeeper, message);
  }
}

void Dispatcher::count_arrival() {
  if (--awaited_ == 0) owner_.on_barrier(kKeeper, arrive_message(Barrier::Met, {}));
}

void Dispatcher::on_delivery(int crew, Delivery delivery) {
  std::map<int, Try>& tries = groups_.at(crew).tries;
  auto& [outcome, deliveries] = tries.at(delivery.item);
  outcome.records.resize(crew_size(spec_));
  outcome.records.at(delivery.rank) = std::move(delivery.record);
  if (delivery.failure &&
      (!outcome.failure || precedence(*delivery.failure) < precedence(*outcome.failure))) {
    outcome.failure = std::move(delivery.failure);
  }
  if (++deliveries == crew_size(spec_))
    settle(std::move(tries.extract(delivery.item).mapped().outcome));
}

void Dispatcher::stop(int crew) {
  Group& group = groups_[crew];
  group.stopping_pods = group.crew->pods();
  group.crew->broadcast({Kind::Stop});
  std::erase(idle_, crew);
}

// Its ranks and porters have all exited, so nothing more of these tries can be published.
void Dispatcher::on_stopped(int crew) {
  Group& group = groups_[crew];
  for (auto& [item, each] : std::exchange(group.tries, {})) {
    if (item == group.item && group.failure) {
      each.outcome.failure = group.failure;
      settle(std::move(each.outcome));
    } else {
      queue_->put_back(item);
    }
  }
  group.item.reset();
  group.failure.reset();
  group.turns = 0;
  group.doing = Doing::Starting;
  group.seconds = 0;
  if (queue_->has_ended()) {
    group.crew.reset();
    --running_;
  } else {
    group.crew.emplace(spec_, crew, effects_, static_cast<Crew::Owner&>(*this));
    group.crew->broadcast({Kind::Start});
  }
}

void Dispatcher::settle(ItemOutcome outcome) {
  queue_->settle(outcome);
  if (auto& failure = outcome.failure) {
    failure->item = item_name(*spec_.items, outcome.item);
    last_failure_ = failure;
    if (failure->reason != Reason::Mismatch) outcome.records.clear();
  }
  outcomes_.push_back(encode(outcome));
}

// Nothing is handed out before the keeper has removed the old report and asked for outcomes.
void Dispatcher::advance() {
  if (!counts_) return;
  if (queue_->is_hopeless() && !std::exchange(has_given_up_, true)) {
    for (int crew = 0; crew < std::ssize(groups_); ++crew) {
      if (groups_[crew].crew && groups_[crew].stopping_pods == 0) stop(crew);
    }
  }
  for (; !idle_.empty(); idle_.pop_front()) {
    const int crew = idle_.front();
    Group& group = groups_[crew];
    const bool ends =
        queue_->has_ended() || (group.turns == kMostModules && has_item(spec_.module));
    const Turn turn = ends ? Turn{} : queue_->take(crew);
    if (!ends && !turn.item) break;
    if (turn.item) group.tries[*turn.item] = {{.item = *turn.item, .crew = crew}};
    group.item = turn.item;
    group.doing = turn.item ? Doing::Computing : Doing::Ending;
    group.seconds = 0;
    ++group.turns;
    group.crew->release(release_message(turn));
  }
  if (keeper_waits_ && (!outcomes_.empty() || running_ == 0)) serve_keeper();
}

// An empty batch tells it that there will be no more.
void Dispatcher::serve_keeper() {
  std::vector<std::string> batch;
  for (size_t bytes = 0; bytes < kBatchBytes && !outcomes_.empty(); outcomes_.pop_front()) {
    bytes += batch.emplace_back(std::move(outcomes_.front())).size();
  }
  keeper_waits_ = false;
  release_keeper(std::move(batch));
}

void Dispatcher::release_keeper(std::vector<std::string> fields) {
  effects_.send(0, addressed(kKeeper, {Kind::Release, std::move(fields)}));
}

}  // namespace rankrun
