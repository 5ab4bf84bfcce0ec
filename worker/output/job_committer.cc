#include <csignal>

#include <nlohmann/json.hpp>

#include "common/base/meters.h"
#include "common/base/text.h"
#include "data/folders/reports.h"
#include "data/storage/network.h"
#include "worker/output/checks.h"
#include "worker/output/claim.h"
#include "worker/output/committer.h"
#include "worker/output/folder.h"

namespace rankrun::worker::output {
namespace {

// Nothing is staged until every rank has computed and rank 0 has the claim. Nothing is replaced
// until every rank has staged all it has and the operator has granted the commit; then the old
// report goes, the outputs appear, and the new report comes last. The supervisor learns of all
// staging, to clean it up after a failure.
class JobCommitter final : public Committer {
 public:
  JobCommitter(const Setup& setup, const Placement& placement, RankLink& link)
      : setup_(setup), placement_(placement), link_(link) {}

  void begin(double meet_seconds) override {
    meet_seconds_ = meet_seconds;
    if (is_first_) {
      check_aliases(setup_.job, setup_.pod.base_folder, {.work_folder = setup_.pod.work_folder});
    }
    check_volumes(setup_, placement_, link_, writer_);
  }

  std::string begin_parts(const storage::Uri& uri) override {
    claim();
    fence(uri);
    storage::Staged& staged =
        *outputs_.emplace_back(uri, storage::stage_parts(uri, writer_)).second;
    in_parts_[uri.text()] = &staged;
    return staged.handle();
  }

  void adopt(const storage::Uri& uri, const std::vector<std::string>& receipts) override {
    in_parts_.at(uri.text())->adopt(receipts);
  }

  void commit(const Turn& /*turn*/, RankRecord record) override {
    constexpr const char* kLeaseKey = "lease";
    link_.gather();  // Here the coordinator knows that every rank's work has ended.
    claim();
    if (is_first_) link_.put(kLeaseKey, encode(lease_));
    link_.barrier();
    lease_ = decode<Lease>(link_.get(kLeaseKey));
    stopwatch_.lap();
    for (const auto& [uri, file] : files_) {
      fence(uri);
      outputs_.emplace_back(uri, storage::stage(uri, file->pieces(), writer_));
    }
    if (folder_) {
      // Another pod need not see the volume on which pod 0 has the claim.
      const bool sees_claim = setup_.pod.index == 0 || !lease_.marker.starts_with('/');
      staged_folder_.emplace(std::move(*folder_), writer_,
                             Lease{sees_claim ? lease_.marker : "", lease_.ousted});
    }
    record.timings["meet"] = meet_seconds_;
    record.timings["upload"] += stopwatch_.lap();
    meters().enter(Stage::Publish);
    records_ = link_.gather(text_of(record));
  }

  void end() override {
    Report report = is_first_ ? make_report(setup_, placement_.attempt, records_) : Report{};
    Summary& summary = report.summary;
    if (summary.benchmark && !setup_.pod.single_machine) summary.benchmark->samples.clear();
    if (report_uri_) summary.report = report_uri_->redacted();
    publish(report.text);
    summary.timings["publish"] = stopwatch_.lap();
    meters().enter(Stage::Done);
    link_.pass({.barrier = Barrier::Done,
                .summary = is_first_ ? std::optional(std::move(summary)) : std::nullopt});
  }

 private:
  void take(const storage::Uri& uri, std::unique_ptr<sharding::EncodedFile> file) override {
    files_.emplace_back(uri, std::move(file));
  }

  void take(FolderFiles folder) override { folder_ = std::move(folder); }

  void claim() {
    if (is_first_ && !claim_) lease_ = claim_.emplace(setup_, placement_.attempt, note_).lease();
  }

  // A pod that was cut off, of this job or of another, then has nothing left to publish.
  void fence(const storage::Uri& uri) const {
    storage::discard_earlier(uri, writer_);
    discard_ousted(lease_, uri);
  }

  void publish(const std::string& report_text) {
    const auto report_bytes = std::as_bytes(std::span(report_text));
    if (report_uri_) fence(*report_uri_);
    // What is there before the grant cannot be a later attempt's, however long this rank is held
    // up. Nor can what is there before the lease is checked be a later job's.
    const auto old_report = report_uri_ ? storage::version_of(*report_uri_) : std::nullopt;
    std::optional<folders::StaleFiles> stale;
    std::vector<folders::ListedFile> coming;
    if (report_uri_ && folder_) {
      coming = folders::outputs_in(Json::parse(report_text));
      stale.emplace(*report_uri_).choose(output_folders(setup_, ""), coming);
    }
    if (old_report) check_lease(lease_);
    link_.pass({Barrier::Commit});
    if (stale) stale->note(coming, writer_);
    if (old_report) storage::remove(*report_uri_, *old_report);
    // On S3 a delete wins over an upload that began before it, so the report is staged only now. A
    // second grant shows that the next attempt's fence is still to come, and would destroy it.
    const auto report =
        report_uri_ ? storage::stage(*report_uri_, {&report_bytes, 1}, writer_) : nullptr;
    if (claim_) {
      check_lease(lease_);
      claim_->on_failure(ClaimFate::Left);
    }
    std::signal(SIGTERM, SIG_IGN);  // To stop from here on would leave old and new outputs mixed.
    link_.pass({Barrier::Commit});
    storage::in_parallel(outputs_.size(), [this](size_t index) {
      outputs_[index].second->publish();
      clean_up(outputs_[index].first);
    });
    if (staged_folder_) staged_folder_->publish();
    link_.barrier();
    if (stale) stale->remove();
    if (report) {
      report->publish();
      clean_up(*report_uri_);
    }
    if (stale) stale->remove_note();
    if (is_first_) remove_failure_record(setup_);
    if (claim_) claim_->release();
  }

  // A pod that was cut off may have staged after the fence.
  void clean_up(const storage::Uri& uri) const try {
    storage::discard_earlier(uri, writer_);
  } catch (const Error& error) {
    say("staging may be left behind: {}", error.what());
  }

  const Setup& setup_;
  const Placement placement_;
  const bool is_first_ = placement_.rank == 0;
  RankLink& link_;
  const NoteStaging note_ = [this](const Staging& staging) { link_.send(staging); };
  const storage::Writer writer_ = noted_writer(setup_.job.uid, placement_.attempt, note_);
  const std::optional<storage::Uri> report_uri_ = is_first_ ? locate_report(setup_) : std::nullopt;
  std::optional<Claim> claim_;  // Rank 0's.
  Lease lease_;
  double meet_seconds_ = 0;
  Stopwatch stopwatch_;
  std::vector<std::pair<storage::Uri, std::unique_ptr<sharding::EncodedFile>>> files_;
  std::vector<std::pair<storage::Uri, std::unique_ptr<storage::Staged>>> outputs_;
  std::optional<FolderFiles> folder_;
  std::optional<StagedFolder> staged_folder_;
  std::map<std::string, storage::Staged*> in_parts_;  // By URI.
  std::vector<std::string> records_;                  // Rank 0 has every rank's.
};

}  // namespace

std::unique_ptr<Committer> job_committer(const Setup& setup, const Placement& placement,
                                         RankLink& link) {
  return std::make_unique<JobCommitter>(setup, placement, link);
}

}  // namespace rankrun::worker::output
