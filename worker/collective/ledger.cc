#include "worker/collective/ledger.h"

#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "common/base/meters.h"

namespace rankrun::worker::collective {
namespace {

constexpr size_t kRecentRuns = 16;

// Each step can be undone, so two values never give one result. The odd number is 2^64 over the
// golden ratio.
uint64_t mix(uint64_t digest, uint64_t value) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  const uint64_t spread = ((digest + 1) * kOdd ^ value) * kOdd;
  return spread ^ spread >> 32;
}

Ledger::Line line_of(const Call& call, int64_t number) {
  Ledger::Line line{.first = number, .call = call};
  if (const Tensor* tensor = std::exchange(line.call.tensor, nullptr)) {
    line.dtype = tensor->dtype;
    line.elements = tensor->element_count();
  }
  line.digest = std::hash<std::string_view>()(call.operation);
  for (const int64_t part : std::to_array<int64_t>({std::to_underlying(line.dtype), line.elements,
                                                    call.op ? std::to_underlying(*call.op) : -1,
                                                    call.root.value_or(-1)})) {
    line.digest = mix(line.digest, part);
  }
  return line;
}

bool repeats(const Call& call, const Ledger::Line& line) {
  const Tensor* tensor = call.tensor;
  return call.operation == line.call.operation && call.op == line.call.op &&
         call.root == line.call.root &&
         (tensor == nullptr
              ? line.elements < 0
              : tensor->dtype == line.dtype && tensor->element_count() == line.elements);
}

// "all_reduce(4 float32, sum)"
std::string describe(const Ledger::Line& line) {
  constexpr std::array kOps{"sum", "product", "min", "max", "average"};
  std::string text = fmt::format("{}(", line.call.operation);
  if (line.elements >= 0) text += fmt::format("{} {}", line.elements, name_of(line.dtype));
  if (line.call.op) text += fmt::format(", {}", kOps.at(std::to_underlying(*line.call.op)));
  if (line.call.root) text += fmt::format(", root {}", *line.call.root);
  return text + ')';
}

}  // namespace

Ledger::Entry::Entry(Ledger& ledger) : ledger_(ledger) {
  const std::lock_guard lock(ledger.mutex_);
  ++ledger.waits_;
  if (!ledger.has_returned_) meters().collective_time.start();
}

// Marks are made without the lock: that can wait for a full stream, and standings must go on.
Ledger::Entry::Entry(Ledger& ledger, Account& account, const Call& call, bool queued)
    : ledger_(ledger), is_queued_(queued) {
  const uint64_t mark = ledger.mark();
  const std::lock_guard lock(ledger.mutex_);
  ++ledger.waits_;
  account_ = ledger.has_returned_ ? &ledger.own_twin(account) : &account;
  number_ = ++account_->count;
  std::deque<Line>& recent = account_->recent;
  if (recent.empty() || !repeats(call, recent.back())) {
    recent.push_back(line_of(call, number_));
    if (recent.size() > kRecentRuns) recent.pop_front();
  }
  const Line& line = recent.back();
  ledger.expect({mark, account_, &Account::reached, number_});
  ledger.mark_changed(*account_);
  if (ledger.has_returned_) return;

  meters().collective_time.start();
  ++meters().collective_calls;
  if (call.tensor != nullptr) meters().collective_bytes += call.tensor->byte_count();
  digest_ = account.digest = mix(account.digest, line.digest);
  account.is_pending = true;
}

Ledger::Entry::~Entry() {
  const uint64_t mark = account_ == nullptr ? 0 : ledger_.mark();
  const std::lock_guard lock(ledger_.mutex_);
  if (--ledger_.waits_ == 0) meters().collective_time.stop();
  if (account_ == nullptr) return;
  ledger_.expect({mark, account_, &Account::ended, number_});
  if (is_queued_) return;
  account_->is_pending = false;
  ledger_.mark_changed(*account_);
}

Ledger::Ledger(int rank, int world_size, StreamMarks* marks)
    : rank_(rank), marks_(marks), world_(&accounts_[0]) {
  world_->members.resize(world_size);
  std::iota(world_->members.begin(), world_->members.end(), 0);
}

Ledger::Account& Ledger::open(const Account& parent, const std::vector<int>& places,
                              bool is_messages) {
  uint64_t key = mix(parent.key, is_messages ? 1 : 0);
  for (const int place : places) key = mix(key, place);
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[key];
  if (account.members.empty()) {
    account = {.key = key, .is_messages = is_messages, .digest = key};
    for (const int place : places) account.members.push_back(parent.members[place]);
  }
  return account;
}

void Ledger::set_returned(bool has_returned) {
  const std::lock_guard lock(mutex_);
  has_returned_ = has_returned;
}

Ledger::Account& Ledger::own_twin(const Account& account) {
  const uint64_t key = mix(account.key, 2);
  Account& twin = accounts_[key];
  if (twin.members.empty()) {
    twin = {
        .key = key, .members = account.members, .is_messages = account.is_messages, .is_own = true};
  }
  return twin;
}

void Ledger::expect(const Step& step) { marks_ == nullptr ? take(step) : steps_.push_back(step); }

void Ledger::take(const Step& step) {
  step.account->*step.count = step.number;
  mark_changed(*step.account);
}

void Ledger::mark_changed(Account& account) {
  if (!std::exchange(account.has_changed, true)) changed_.push_back(&account);
}

Standing Ledger::take_standing() {
  const uint64_t passed = marks_ == nullptr ? 0 : marks_->passed();
  const std::lock_guard lock(mutex_);
  for (; !steps_.empty() && steps_.front().mark <= passed; steps_.pop_front()) take(steps_.front());
  Standing standing{rank_, waits_ > 0 ? Activity::Waiting : Activity::Computing};
  if (has_returned_) standing.activity = Activity::Returned;
  for (Account* account : std::exchange(changed_, {})) {
    account->has_changed = false;
    Tally tally{.group = std::to_string(account->key),
                .is_messages = account->is_messages,
                .is_own = account->is_own,
                .count = account->count,
                .reached = account->reached,
                .ended = account->ended,
                .digest = std::to_string(account->digest),
                .is_pending = account->is_pending};
    if (!std::exchange(account->is_known, true)) tally.members = runs_of(account->members);
    for (const Line& line : account->recent) tally.recent.push_back({line.first, describe(line)});
    standing.tallies.push_back(std::move(tally));
  }
  return standing;
}

}  // namespace rankrun::worker::collective
