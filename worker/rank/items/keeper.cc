#include "worker/rank/items/keeper.h"

#include <cstdlib>
#include <fstream>
#include <thread>

#include <nlohmann/json.hpp>

#include "operator/api/worker_env.h"
#include "operator/base/text.h"
#include "worker/rank/items/item_record.h"
#include "worker/rank/report.h"

namespace rankrun {
namespace {

// Outcomes that come within this time share a write.
constexpr std::chrono::milliseconds kWritePause(50);

class Keeper {
 public:
  Keeper(const Setup& setup, int attempt, SupervisorLink& link)
      : setup_(setup), attempt_(attempt), link_(link) {
    if (const char* path = std::getenv(worker_env::kItemsFile)) copy_.open(path, std::ios::app);
  }

  void run() {
    std::vector<std::string> recalled;
    record_.read([&](std::string_view line) {
      if (take(std::string(line))) recalled.emplace_back(line);
    });
    // What is there before the operator's answer cannot be a later attempt's.
    const auto old_report = report_ ? storage::version_of(*report_) : std::nullopt;
    link_.pass(Barrier::Met, encode(known_));
    if (old_report) storage::remove(*report_, *old_report);
    record_.append(std::move(recalled));

    while (record_batch()) {
    }
    conclude();
    try {
      record_.remove();
    } catch (const Error& error) {
      fmt::print(stderr, "the record of items is left behind: {}\n", error.what());
    }
  }

 private:
  bool record_batch() {
    std::vector<std::string> lines =
        link_.pass(Barrier::Next, encode(Summary{.items = summary_.items}));
    if (lines.empty()) return false;
    const auto next_write = std::chrono::steady_clock::now() + kWritePause;
    for (std::string& line : lines) {
      const ItemOutcome outcome = decode_outcome(line);
      line = item_entry(setup_.job, attempt_, outcome);
      take(line);
      copy_ << line << '\n';
      if (outcome.failure) {
        fmt::print(stderr, "{}: {}\n", outcome.is_final ? "failed" : "trying again",
                   describe(presentable(*outcome.failure)));
      }
    }
    record_.append(std::move(lines));
    copy_.flush();
    const auto [total, succeeded, failed] = *summary_.items;
    if (succeeded + failed < total) std::this_thread::sleep_until(next_write);
    return true;
  }

  // Whether the entry says something new.
  bool take(const std::string& line) {
    const Json entry = Json::parse(line);
    const int item = entry.at("index");
    ItemState& state = known_.states.at(item);
    if (state != ItemState::Open) return false;
    if (entry.at("outcome") == "Retried") {
      int& tries = known_.failed_tries[item];
      return std::exchange(tries, std::max<int>(tries, entry.at("tries"))) < entry.at("tries");
    }
    known_.failed_tries.erase(item);
    entries_[item] = line;
    for (const auto& [stage, seconds] : entry.value("timings", Timings{})) {
      summary_.timings[stage] = std::max(summary_.timings[stage], seconds);
    }
    if (entry.contains("failure")) {
      const bool is_mismatch = entry.at("failure").get<Failure>().reason == Reason::Mismatch;
      state = is_mismatch ? ItemState::Mismatched : ItemState::Failed;
      ++summary_.items->failed;
    } else {
      state = ItemState::Succeeded;
      ++summary_.items->succeeded;
    }
    return true;
  }

  void conclude() {
    if (summary_.items->failed > items_.max_failed) summary_.failure = first_failure();
    const auto await_grant = [this] { link_.pass(Barrier::Commit); };
    if (report_) {
      record_.write(*report_, make_items_report(setup_.job, attempt_, entries_, summary_.failure),
                    await_grant);
      summary_.report = report_->redacted();
    } else {
      await_grant();
    }
    record_.end_lease();
    link_.pass(Barrier::Done, encode(summary_));
  }

  Failure first_failure() const {
    const auto first = std::ranges::find_if(known_.states, [](ItemState state) {
      return state == ItemState::Failed || state == ItemState::Mismatched;
    });
    auto failure =
        Json::parse(entries_[first - known_.states.begin()]).at("failure").get<Failure>();
    failure.message +=
        fmt::format("\n{} of {} failed, and maxFailed is {}.", summary_.items->failed,
                    counted(items_.count, "item"), items_.max_failed);
    return failure;
  }

  const Setup& setup_;
  const Items& items_ = *setup_.job.spec.items;
  const int attempt_;
  SupervisorLink& link_;
  const std::optional<storage::Uri> report_ = locate_report(setup_);
  ItemRecord record_{setup_, attempt_, link_};
  Recollection known_{record_.lease(), std::vector(items_.count, ItemState::Open)};
  std::vector<std::string> entries_{static_cast<size_t>(items_.count)};  // By item.
  Summary summary_{.items = ItemCounts{.total = items_.count}};
  std::ofstream copy_;
};

}  // namespace

void run_keeper(const Setup& setup, int attempt, SupervisorLink& link) {
  Keeper(setup, attempt, link).run();
}

}  // namespace rankrun
