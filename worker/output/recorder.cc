#include <nlohmann/json.hpp>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "common/api/worker.h"
#include "common/base/text.h"
#include "data/folders/listing.h"
#include "data/folders/reports.h"
#include "data/tensor/slice.h"
#include "worker/output/checks.h"
#include "worker/output/folder.h"
#include "worker/output/helpers.h"
#include "worker/output/item_record.h"
#include "worker/output/report.h"
#include "worker/output/resume.h"
#include "worker/protocol/link.h"

namespace rankrun::worker::output {
namespace {

// Outcomes that come within this time share a write.
constexpr std::chrono::milliseconds kWritePause(50);

using RecorderLink = Link<FromHelper<RecorderNews>, ToRecorder>;

class Recorder {
 public:
  Recorder(const Setup& setup, int attempt, RecorderLink& link)
      : setup_(setup), attempt_(attempt), link_(link) {
    if (const char* path = std::getenv(worker_env::kItemsFile)) copy_.open(path, std::ios::app);
  }

  // With `has_new_matches`, no attempt has stored those of its glob.
  void run(bool has_new_matches) {
    check_item_volumes(setup_, writer_);
    copy_ << '\n';  // An earlier recorder may have ended within a line.
    record_.read([this](std::string_view line) { take(line); });
    if (items_.resume) resume();
    copy_.flush();
    if (!items_.glob.empty()) send_matches();
    if (report_ && has_folder_outputs(setup_.job.spec)) stale_.emplace(*report_);
    // What is there before the operator's answer cannot be a later attempt's.
    const auto old_report = report_ ? storage::version_of(*report_) : std::nullopt;
    ask(known_);
    // What the old report knows is stored before it goes.
    if (has_new_matches) record_.store_matches();
    if (stale_) stale_->note({}, writer_);
    record_.store();
    if (old_report) storage::remove(*report_, *old_report);

    while (record_batch()) {
    }
    conclude();
    try {
      record_.remove();
      if (stale_ && stale_->empty()) stale_->remove_note();
    } catch (const Error& error) {
      fmt::print(stderr, "the record of items is left behind: {}\n", visible(error.what()));
    }
    claim_.release();
  }

 private:
  ToRecorder ask(const RecorderNews& news) {
    link_.send(news);
    return link_.receive();
  }

  void resume() {
    const std::vector<std::string> entries = resumable_entries(setup_, record_, known_.states);
    for (const std::string& entry : entries) take(entry);
    fmt::print(stderr, "resuming: earlier jobs have done {} of {}\n", entries.size(),
               counted(items_.count, "item"));
  }

  void send_matches() {
    constexpr int kMostAtOnce = 4096;
    for (const auto names : items_.names | std::views::chunk(kMostAtOnce)) {
      link_.send(RecorderNews{Matches{{names.begin(), names.end()}}});
    }
  }

  // What an item that has failed left in its folder stays, until a later job does that item.
  void remove_stale_files() {
    std::set<std::string> renewed;
    std::vector<folders::ListedFile> current;
    for (int item = 0; item < items_.count; ++item) {
      if (known_.states[item] != ItemState::Succeeded) continue;
      renewed.merge(output_folders(setup_, item_name(items_, item)));
      std::ranges::move(folders::outputs_in(Json::parse(record_.line_at(places_[item]))),
                        std::back_inserter(current));
    }
    stale_->choose(renewed, current);
    check_lease(claim_.lease());
    stale_->remove();
    stale_->keep_unchosen();
    stale_->note({}, writer_);
  }

  bool record_batch() {
    const std::vector<ItemOutcome> batch = std::get<Outcomes>(ask(Recorded{*summary_.items})).all;
    if (batch.empty()) return false;
    const auto next_write = std::chrono::steady_clock::now() + kWritePause;
    for (const ItemOutcome& outcome : batch) {
      take(item_entry(setup_.job, attempt_, outcome));
      if (outcome.failure) {
        fmt::print(stderr, "{}: {}\n", outcome.is_final ? "failed" : "trying again",
                   describe(in_brief(presentable(*outcome.failure))));
      }
    }
    record_.store();
    copy_.flush();
    const auto [total, succeeded, failed] = *summary_.items;
    if (succeeded + failed < total) std::this_thread::sleep_until(next_write);
    return true;
  }

  // Files of the record overlap, so an entry may be known.
  void take(std::string_view line) {
    const Json entry = Json::parse(line);
    const int item = entry.at("index");
    if (item >= items_.count || entry.at("name") != item_name(items_, item)) return;
    ItemState& state = known_.states.at(item);
    if (state != ItemState::Open) return;
    if (entry.at("outcome") == "Retried") {
      int& tries = known_.failed_tries[item];
      if (entry.at("tries") > tries) record_.add(line);
      tries = std::max<int>(tries, entry.at("tries"));
      return;
    }
    known_.failed_tries.erase(item);
    places_[item] = record_.add(line);
    copy_ << line << '\n';
    for (const auto& [stage, seconds] : entry.value("timings", Timings{})) {
      if (entry.contains("resumed")) break;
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
  }

  void conclude() {
    if (summary_.items->failed > items_.max_failed) summary_.failure = first_failure();
    const auto await_grant = [this] { ask(ReportStaged{}); };
    if (stale_) remove_stale_files();
    if (report_) {
      std::vector<std::string_view> entries(items_.count);
      for (int item = 0; item < items_.count; ++item) {
        if (known_.states[item] != ItemState::Open) entries[item] = record_.line_at(places_[item]);
      }
      const std::string text = make_items_report(setup_, attempt_, entries, summary_.failure);
      record_.write(*report_, std::array{std::as_bytes(std::span(text))}, await_grant);
      summary_.report = report_->redacted();
      remove_failure_record(setup_);
    } else {
      await_grant();
    }
    ask(summary_);
  }

  Failure first_failure() const {
    const auto first = std::ranges::find_if(known_.states, [](ItemState state) {
      return state == ItemState::Failed || state == ItemState::Mismatched;
    });
    auto failure = Json::parse(record_.line_at(places_[first - known_.states.begin()]))
                       .at("failure")
                       .get<Failure>();
    failure.message +=
        fmt::format("\n{} of {} failed, and maxFailed is {}.", summary_.items->failed,
                    counted(items_.count, "item"), items_.max_failed);
    return failure;
  }

  const Setup& setup_;
  const Items& items_ = *setup_.job.spec.items;
  const int attempt_;
  RecorderLink& link_;
  const std::optional<storage::Uri> report_ = locate_report(setup_);
  const NoteStaging note_ = [this](const Staging& staging) { link_.send(staging); };
  const storage::Writer writer_ = noted_writer(setup_.job.uid, attempt_, note_);
  Claim claim_{setup_, attempt_, note_};
  ItemRecord record_{setup_, writer_, claim_};
  Recollection known_{claim_.lease(), std::vector(items_.count, ItemState::Open)};
  std::vector<size_t> places_ = std::vector<size_t>(items_.count);  // Of each item's last entry.
  Summary summary_{.items = ItemCounts{.total = items_.count}};
  std::optional<folders::StaleFiles> stale_;
  std::ofstream copy_;
};

}  // namespace

void run_recorder(const Setup& setup, int attempt, Fd link) {
  RecorderLink supervisor(std::move(link));
  try {
    Setup listed = setup;
    Items& items = *listed.job.spec.items;
    if (!items.glob.empty() && attempt > 1) {
      items.names = ItemRecord::read_matches(setup);
      items.count = static_cast<int>(items.names.size());
    }
    const bool has_new_matches = items.count == 0;
    if (has_new_matches) folders::list_items(listed.job, setup.pod.base_folder);
    check_aliases(listed.job, setup.pod.base_folder, {.work_folder = setup.pod.work_folder});
    Recorder(listed, attempt, supervisor).run(has_new_matches);
    supervisor.send(Finished{});
  } catch (...) {
    const Error error = current_error();
    supervisor.send(Failed{{error.reason(), error.what()}});
  }
}

}  // namespace rankrun::worker::output
